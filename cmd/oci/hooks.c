#include "cmd/oci/hooks.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/subprocess.h"
#include "cmd/oci/process.h"
#include "cmd/oci/values.h"

static const enum status statuses[HOOK_STAGES] = {
    [HOOK_START_CONTAINER] = STATUS_CREATED,
    [HOOK_POSTSTART] = STATUS_RUNNING,
    [HOOK_POSTSTOP] = STATUS_STOPPED,
};

bool hooks_wanted_outside(const struct config *config)
{
    return config->hooks[HOOK_PRESTART]->count || config->hooks[HOOK_CREATE_RUNTIME]->count;
}

static int load_filter(const void *filter)
{
    struct error ignored;

    return filter_load(filter, &ignored);
}

static int run_one(const struct json *hook, const char *state, const struct sock_fprog *filter,
                   struct error *error)
{
    const char *path = value_text(hook, "path"), *seconds = value_text(hook, "timeout");
    AUTO(strings_free) struct strings arguments = value_strings(hook, "args");
    AUTO(strings_free) struct strings variables = value_strings(hook, "env");
    AUTO_CLOSE int input = memory_file(state, strlen(state));
    /* Not a pipe, since a hook may leave a daemon that goes on writing. */
    AUTO_CLOSE int output = memfd_create("output", MFD_CLOEXEC);
    char text[512] = "";

    if (input < 0 || output < 0)
        return fail_errno(error, "cannot give it the state");
    if (!arguments.count)
        strings_add(&arguments, path);
    const pid_t child = subprocess_start(&(struct subprocess){
        arguments.items, path, variables.items, .streams = {input, output, output},
        .is_detached = true, .prepare = filter && filter->len ? load_filter : NULL,
        .context = filter});

    if (child < 0)
        return fail(error, "it ended with status %d: %s", STATUS_NOT_FOUND, strerror(errno));
    const uint64_t limit = seconds ? strtoull(seconds, NULL, 10) : UINT64_MAX;
    const int status =
        subprocess_wait(child, limit > INT_MAX ? NEVER : deadline_in(limit * SECOND));

    if (status < 0)
        return errno == ETIMEDOUT ? fail(error, "it did not end within %ss", seconds)
                                  : fail_errno(error, "cannot wait for it");
    ssize_t length = status ? pread(output, text, sizeof(text) - 1, 0) : 0;

    if (length > 0 && text[length - 1] == '\n')
        text[length - 1] = '\0';
    return status ? fail(error, "it ended with status %d%s%s", status, *text ? ": " : "", text) : 0;
}

int hooks_run(const struct container *container, enum hook_stage stage,
              const struct sock_fprog *filter, struct error *error)
{
    const struct json *hooks = container->config.hooks[stage];
    int result = 0;

    if (!hooks || !hooks->count)
        return 0;
    struct json_writer *writer = json_start(false);

    container_put(writer, container, statuses[stage]);
    AUTO_FREE char *state = json_finish(writer);

    for (size_t i = 0; i < hooks->count && (result == 0 || stage >= HOOK_POSTSTART); i++)
        if (run_one(&hooks->items[i], state, filter, error) < 0)
            result = error_context(error, "the %s hook '%s'", hook_stages[stage].key,
                                   value_text(&hooks->items[i], "path"));
    return result;
}
