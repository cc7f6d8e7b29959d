#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/jobs.h"
#include "base/path.h"
#include "cli/message.h"
#include "cli/tool.h"
#include "cli/types.h"
#include "cmd/cp/tar.h"
#include "copy/host-path.h"
#include "core/seccomp/parser-jail.h"
#include "state/sandbox.h"
#include "supervise/exec.h"

struct settings {
    bool follow;
};

static const struct cli_option options[] = {
    {"dereference", 'L', NULL, &flag_type, offsetof(struct settings, follow),
     .help = "if SOURCE is a link, copy what it points to",
     .details = "Links beneath it are still copied as links."},
    {0},
};

struct operand {
    char *sandbox; /* NULL for the host */
    const char *path;
};

/* The child process that runs the sandbox's end of the copy. */
struct remote {
    pid_t pid;
    FILE *stream;
    int complaints; /* a memfd with its stderr */
};

static struct operand read_operand(const char *text)
{
    size_t length = strcspn(text, ":/");

    if (!*text)
        cli_misuse(&this_tool, "an operand is empty");
    if (text[length] != ':' || length == 0)
        return (struct operand){.path = text};
    return (struct operand){xstrndup(text, length), text[length + 1] ? text + length + 1 : "."};
}

/* The name that `path` gets in a destination folder; "." to copy only its contents. */
static char *name_of(const char *path)
{
    size_t end = strlen(path);

    while (end && path[end - 1] == '/')
        end--;
    AUTO_FREE char *trimmed = xstrndup(path, end);
    const char *name = strrchr(trimmed, '/') ? strrchr(trimmed, '/') + 1 : trimmed;

    return xstrdup(*name && !streq(name, "..") ? name : ".");
}

static void complain(const struct error *error)
{
    say("%s", error->text);
}

static _Noreturn void die(const struct error *error)
{
    complain(error);
    exit(EXIT_FAILURE);
}

static char *resolve_on_host(const char *path, bool follow)
{
    AUTO(sandboxes_free) struct sandboxes list = {0};
    AUTO(strings_free) struct strings writable = {0};
    struct error error;
    struct state *state = sandboxes_survey(&list, &error);

    if (!state)
        die(&error);
    state_close(state);
    for (size_t i = 0; i < list.count; i++)
        for (size_t j = 0; j < list.items[i].writable.count; j++)
            strings_add(&writable, list.items[i].writable.items[j]);
    char *resolved = host_path_settle(path, follow, &writable, &error);

    if (!resolved)
        die(&error);
    return resolved;
}

/* `fd` says whether the child's stdin or its stdout becomes the pipe to us. */
static struct remote start_remote(const char *sandbox, const char *const *command, int fd)
{
    static struct policy policy;
    struct remote remote = {.complaints = memfd_create("complaints", MFD_CLOEXEC)};
    struct error error;
    int ends[2];

    if (remote.complaints < 0 || pipe2(ends, O_CLOEXEC) < 0 || (remote.pid = jobs_fork()) < 0) {
        fail_errno(&error, "cannot start a process");
        die(&error);
    }
    if (remote.pid == 0) {
        dup2(open("/dev/null", O_RDWR | O_CLOEXEC), !fd);
        dup2(ends[fd], fd);
        dup2(remote.complaints, STDERR_FILENO);
        close_range(STDERR_FILENO + 1, ~0U, 0);
        policy.command = (char **)command;
        _exit(exec_in_sandbox(sandbox, &policy, true));
    }
    close(ends[fd]);
    signal(SIGPIPE, SIG_IGN);
    remote.stream = fdopen(ends[!fd], fd == STDIN_FILENO ? "w" : "r");
    setvbuf(remote.stream, NULL, _IOFBF, PIECE_LARGEST);
    return remote;
}

/* Prints the child's stderr, which is untrusted. Returns whether there was any. */
static bool repeat_complaints(int file, const char *sandbox)
{
    static char text[1 << 16];
    ssize_t length = pread(file, text, sizeof(text) - 1, 0);
    AUTO_FREE char *own = xasprintf("%s: ", program_invocation_short_name);

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        if (after_prefix(line, own))
            say("%s", after_prefix(line, own));
        else if (*line)
            say("%s: %s", sandbox, line);
    }
    return length > 0;
}

/* `ours` is the result of the host's end: 0, -1 with an error, or 1 if already reported. */
static int finish(struct remote *remote, const char *sandbox, int ours, const struct error *error)
{
    int status = 0;

    fclose(remote->stream);
    TEMP_FAILURE_RETRY(waitpid(remote->pid, &status, 0));
    bool has_reported = repeat_complaints(remote->complaints, sandbox);

    if (ours < 0 && !(has_reported && error->number == EPIPE))
        complain(error);
    else if (status && !ours && !has_reported)
        say("%s: the copy was cut short", sandbox);
    return ours || status ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int pack_from_host(FILE *out, const char *path, const char *title, struct error *error)
{
    AUTO_FREE char *above = path_parent(path);
    AUTO_CLOSE int folder = open_resolved(AT_FDCWD, above, O_PATH, RESOLVE_NO_SYMLINKS);

    if (folder < 0)
        return fail_errno(error, "cannot copy '%s'", title);
    return copy_pack(out, folder, *path_name(path) ? path_name(path) : ".", title, false,
                     complain) > 0;
}

static int convert_in_jail(void *out, struct error *error)
{
    const int kept[] = {STDIN_FILENO, STDERR_FILENO, fileno(out)};

    if (parser_jail_enter(kept, COUNT(kept), error) < 0)
        return -1;
    const int result = tar_to_stream(STDIN_FILENO, out, complain, error);

    fflush(out);
    return result;
}

static int pack_from_tar(FILE *out, struct error *error)
{
    return job_run(jobs_fork, "the process that reads the archive", convert_in_jail, out, error);
}

static int copy_in(const char *source, const struct operand *to, bool follow)
{
    bool is_tar = streq(source, "-");
    AUTO_FREE char *name = is_tar ? xstrdup(".") : name_of(source);
    AUTO_FREE char *path = is_tar ? NULL : resolve_on_host(source, follow);
    struct remote remote =
        start_remote(to->sandbox, (const char *[]){"unpack", to->path, name, NULL}, STDIN_FILENO);
    struct error error;
    int result = is_tar ? pack_from_tar(remote.stream, &error)
                        : pack_from_host(remote.stream, path, source, &error);

    return finish(&remote, to->sandbox, result, &error);
}

static int copy_out(const struct operand *from, const char *destination, bool follow)
{
    bool is_tar = streq(destination, "-");
    /* Only the sandbox knows what its home folder is called. */
    AUTO_FREE char *name = name_of(from->path + path_has_tilde(from->path));
    AUTO_FREE char *resolved = is_tar ? NULL : resolve_on_host(destination, true);
    AUTO_FREE char *path =
        xasprintf("%s%s", resolved ?: "", destination[strlen(destination) - 1] == '/' ? "/" : "");

    if (is_tar && isatty(STDOUT_FILENO))
        cli_misuse(&this_tool, "an archive does not go to a terminal");
    struct remote remote = start_remote(
        from->sandbox, (const char *[]){"pack", from->path, follow ? "follow" : "keep", NULL},
        STDOUT_FILENO);
    struct error error;
    int result = is_tar ? tar_from_stream(remote.stream, STDOUT_FILENO, name, &error)
                        : copy_unpack(remote.stream, path, name, true, &error);

    /* A child that is not writing would get no SIGPIPE, so kill it. */
    if (result < 0 && error.number != EPIPE)
        kill(remote.pid, SIGKILL);
    return finish(&remote, from->sandbox, result, &error);
}

static int run(char **argv)
{
    static struct settings settings;
    static struct operand from, to;
    char **operands = cli_parse(&this_tool, argv, &settings);

    if (!operands[0] || !operands[1] || operands[2])
        cli_misuse(&this_tool, "give a source and a destination");
    from = read_operand(operands[0]);
    to = read_operand(operands[1]);
    if (!from.sandbox == !to.sandbox)
        cli_misuse(&this_tool, "just one of the two must be SANDBOX:PATH");
    return to.sandbox ? copy_in(from.path, &to, settings.follow)
                      : copy_out(&from, to.path, settings.follow);
}

static const struct option_group group = {.title = "Options", .options = options};
static const struct option_group *const groups[] = {&group, NULL};

static const struct example examples[] = {
    {"Copy a folder into the sandbox named job", "sbx-cp ./src job:/tmp/src"},
    {"Fetch a result into the current folder", "sbx-cp job:/tmp/src/out ."},
    {"Send what git tracks", "git archive HEAD | sbx-cp - job:/tmp/src"},
    {0},
};

const struct tool this_tool = {
    .name = "sbx-cp",
    .synopsis = "[OPTION]... SOURCE SANDBOX:DESTINATION\n[OPTION]... SANDBOX:SOURCE DESTINATION",
    .summary = "Copy a file or a tree into a running sandbox, or out of it. On the host's side, - "
               "is a tar archive on standard input or output.",
    .groups = groups,
    .examples = examples,
    .operands = COMPLETE_COPY,
    .failure_status = EXIT_FAILURE,
    .run = run,
};
