#include "cmd/oci/hooks.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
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

static _Noreturn void become(const struct json *hook, int input, int output,
                             const struct sock_fprog *filter)
{
    const char *path = value_text(hook, "path");
    struct strings arguments = value_strings(hook, "args"), variables = value_strings(hook, "env");
    struct error ignored;

    if (!arguments.count)
        strings_add(&arguments, path);
    process_reset_signals();
    setpgid(0, 0);
    if (dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(output, STDERR_FILENO) >= 0 && close_range(STDERR_FILENO + 1, ~0U, 0) == 0 &&
        (!filter || !filter->len || filter_load(filter, &ignored) == 0))
        execve(path, arguments.items, variables.items ?: environ);
    dprintf(STDERR_FILENO, "%s", strerror(errno));
    _exit(STATUS_NOT_FOUND);
}

static bool ends_in_time(pid_t child, const char *seconds)
{
    AUTO_CLOSE int process = seconds ? pidfd_open(child, 0) : -1;
    struct timespec patience = {.tv_sec = seconds ? strtol(seconds, NULL, 10) : 0};

    return !seconds || (process >= 0 && ppoll(&(struct pollfd){.fd = process, .events = POLLIN}, 1,
                                              &patience, NULL) > 0);
}

static int run_one(const struct json *hook, const char *state, const struct sock_fprog *filter,
                   struct error *error)
{
    AUTO_CLOSE int input = memfd_create("state", MFD_CLOEXEC);
    AUTO_CLOSE int output = memfd_create("output", MFD_CLOEXEC);
    char said[512] = "";
    int status = 0;

    if (input < 0 || output < 0 || pwrite(input, state, strlen(state), 0) < 0)
        return fail_errno(error, "cannot give it the state");
    pid_t child = fork();

    if (child == 0)
        become(hook, input, output, filter);
    if (child < 0)
        return fail_errno(error, "cannot start it");
    bool in_time = ends_in_time(child, value_text(hook, "timeout"));

    if (!in_time && kill(-child, SIGKILL) < 0)
        kill(child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    if (!in_time)
        return fail(error, "it did not end within %ss", value_text(hook, "timeout"));
    ssize_t length = status ? pread(output, said, sizeof(said) - 1, 0) : 0;

    if (length > 0 && said[length - 1] == '\n')
        said[length - 1] = '\0';
    return status ? fail(error, "it ended with status %d%s%s", process_status(status),
                         *said ? ": " : "", said)
                  : 0;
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
