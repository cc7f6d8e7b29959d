#include "cmd/server/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/install.h"
#include "base/path.h"
#include "base/subprocess.h"
#include "cmd/server/arguments.h"
#include "policy/file.h"

static void close_passed(struct child *child)
{
    while (child->file_count)
        close_fd(&child->files[--child->file_count]);
    close_fd(&child->input);
}

void child_free(struct child *child)
{
    if (child->pid > 0 && kill(child->pid, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
    close_passed(child);
    close_fd(&child->report);
    close_fd(&child->pidfd);
    close_fd(&child->outputs[0]);
    close_fd(&child->outputs[1]);
    strings_free(&child->words);
    *child = CHILD_NONE;
}

void child_begin(struct child *child, const char *tool)
{
    strings_push(&child->words, beside_this_tool(tool));
}

void child_add(struct child *child, const char *word)
{
    strings_add(&child->words, word);
}

static void pass_fd(struct child *child, const char *option, const char *prefix, int file)
{
    child->files[child->file_count++] = file;
    strings_push(&child->words, xasprintf("%s=%s%d", option, prefix, file));
}

int child_pass_file(struct child *child, const char *option, int file)
{
    if (file >= 0)
        pass_fd(child, option, "/dev/fd/", file);
    return file < 0 ? -1 : 0;
}

int child_ask_report(struct child *child, struct error *error)
{
    child->report = memfd_create("report", MFD_CLOEXEC);
    if (child_pass_file(child, "--report", fcntl(child->report, F_DUPFD_CLOEXEC, 0)) < 0)
        return fail_errno(error, "cannot make a file for the report");
    return 0;
}

/* If the descriptor cannot be duplicated, the tool gets -1 and refuses to start. */
void child_pass_parent_pipe(struct child *child, const struct broker *broker)
{
    pass_fd(child, "--parent-pipe", "", fcntl(broker->parent_pipe, F_DUPFD_CLOEXEC, 0));
}

/* Passes the policy as a file, so that no command line shows the values of variables. */
int child_begin_runner(struct child *child, const struct broker *broker,
                       const struct policy *policy, struct error *error)
{
    const struct tool options = tier_options(policy->tier);
    AUTO_FREE char *text = policy_format(&options, policy, error);
    char *runner = text ? tier_find_runner(policy->tier, error) : NULL;

    if (!runner)
        return -1;
    strings_push(&child->words, runner);
    child_add(child, "--for-client");
    child_add(child, "--no-config");
    if (policy->has_live_rules)
        child_add(child, "--live-rules");
    for (size_t i = 0; i < broker->toolchains.count; i++)
        strings_push(&child->words, xasprintf("--fixed-toolchain=%s", broker->toolchains.items[i]));
    strings_push(&child->words,
                 xasprintf("--pool-memory=%ju", (uintmax_t)broker->total_memory.value));
    strings_push(&child->words, xasprintf("--pool-pids=%ju", (uintmax_t)broker->total_pids.value));
    if (child_pass_file(child, "--pool", fcntl(broker->pool, F_DUPFD_CLOEXEC, 0)) < 0)
        return fail_errno(error, "cannot pass on the server's limits");
    return child_pass_file(child, "--policy", bytes_file(text, strlen(text), error));
}

int child_start(struct child *child, const struct call *call, struct error *error)
{
    struct subprocess process = {child->words.items, .streams = {MAX(child->input, 0), -1, -1},
                                 .kept = child->files, .kept_count = child->file_count,
                                 .is_detached = true};
    const pid_t result = open_pipe(&child->outputs[0], &process.streams[1]) < 0 ||
                                 open_pipe(&child->outputs[1], &process.streams[2]) < 0
                             ? -1
                             : subprocess_start(&process);

    close_fd(&process.streams[1]);
    close_fd(&process.streams[2]);
    close_passed(child);
    child->pid = MAX(result, 0);
    child->cancel = call->cancel;
    if (result < 0 && errno == E2BIG)
        return refuse_call(error, REFUSED_TOO_LARGE,
                           "the command is too long: a word has at most 128 KiB; put it in a file");
    if (result < 0 || (child->pidfd = pidfd_open(child->pid, 0)) < 0)
        return fail_errno(error, "cannot run '%s'", child->words.items[0]);
    return 0;
}

static void reap(struct child *child)
{
    child->status = subprocess_wait(child->pid, NEVER);
    child->pid = 0;
    close_fd(&child->pidfd);
}

int child_read(struct child *child, struct chunk *chunk, struct error *error)
{
    for (;;) {
        /* Read stderr first: it is seldom busy enough to starve stdout. */
        struct pollfd events[] = {{child->outputs[1], POLLIN, 0},
                                  {child->outputs[0], POLLIN, 0},
                                  {child->pidfd, POLLIN, 0},
                                  child->cancel};
        int ready = TEMP_FAILURE_RETRY(poll(events, COUNT(events), child->pid ? -1 : 0));

        if (ready <= 0)
            return ready < 0 ? fail_errno(error, "cannot wait") : 0;
        if (events[3].revents)
            return fail(error, "the call was cancelled");
        for (int i = 0; i < 2; i++) {
            ssize_t got = events[i].revents ? read(events[i].fd, chunk->data, CHUNK_SIZE) : -1;

            chunk->stream = 2 - i;
            chunk->length = (size_t)got;
            if (got > 0)
                return 1;
            if (events[i].revents)
                close_fd(&child->outputs[1 - i]);
        }
        if (events[2].revents)
            reap(child);
    }
}

int child_collect(struct child *child, struct outputs *outputs, struct error *error)
{
    AUTO_FREE struct chunk *chunk = xrealloc(NULL, 1, sizeof(*chunk));
    int result;

    while ((result = child_read(child, chunk, error)) > 0)
        excerpt_add(&outputs->streams[chunk->stream - 1], chunk->data, chunk->length);
    return result;
}

int child_check_status(const struct child *child, const struct excerpt *complaints,
                       struct error *error)
{
    const char *tool = path_name(child->words.items[0]), *text = complaints->data ?: "";
    AUTO_FREE char *prefix = xasprintf("%s: ", tool);
    size_t length = strlen(text = after_prefix(text, prefix) ?: text);

    if (child->status == 0)
        return 0;
    if (!length)
        return fail(error, "%s has ended with status %d", tool, child->status);
    return fail(error, "%.*s", (int)length - (text[length - 1] == '\n'), text);
}

char *child_run(struct child *child, const struct call *call, struct error *error)
{
    AUTO(outputs_free) struct outputs outputs = outputs_start(sizeof(error->text));

    if (child_start(child, call, error) < 0 || child_collect(child, &outputs, error) < 0 ||
        child_check_status(child, &outputs.streams[1], error) < 0)
        return NULL;
    return xstrdup(outputs.streams[0].data ?: "");
}

int child_add_command(const struct call *call, struct child *child, bool is_required,
                      struct error *error)
{
    const struct json *words = argument(call, "argv");
    const char *line = argument_text(call, "command");
    bool has_words = words && words->count;

    if ((line && has_words) || (is_required && !line && !has_words))
        return refuse_call(error, REFUSED_INVALID, "give either 'command' or 'argv'");
    child_add(child, "--");
    for (size_t i = 0; has_words && i < words->count; i++)
        child_add(child, words->items[i].text);
    for (const char **word = (const char *[]){"/bin/sh", "-c", line, NULL}; line && *word; word++)
        child_add(child, *word);
    return 0;
}
