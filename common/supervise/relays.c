#include "supervise/relays.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/socket.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/host.h"

static const char *const names[] = {"standard input", "standard output", "standard error"};

struct stream {
    int fd;
    int flags;
    struct stat status;
    bool is_input;
};

void relays_init(struct relays *relays)
{
    *relays = (struct relays){
        .terminal = {.outer = -1, .master = -1, .output.from = -1, .next_poll = NEVER}};
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        relays->inputs[fd] = INPUT_CLOSED;
        relays->outputs[fd].from = -1;
    }
}

static bool same_file(const struct stream *a, const struct stream *b)
{
    return a->status.st_dev == b->status.st_dev && a->status.st_ino == b->status.st_ino;
}

/* The device behind a terminal, which /dev/tty and its proper name share. 0 for other files,
 * and for the master side of a pty. */
static unsigned terminal_device(const struct stream *stream)
{
    unsigned device, number;

    if (!S_ISCHR(stream->status.st_mode) || !isatty(stream->fd) ||
        ioctl(stream->fd, TIOCGPTN, &number) == 0 || ioctl(stream->fd, TIOCGDEV, &device) < 0)
        return 0;
    return device;
}

static bool is_connected_unix_stream(const struct stream *stream)
{
    struct sockaddr_storage peer = {0};
    int type = 0;

    return S_ISSOCK(stream->status.st_mode) &&
           getpeername(stream->fd, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}) == 0 &&
           getsockopt(stream->fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)}) == 0 &&
           peer.ss_family == AF_UNIX && type != SOCK_DGRAM;
}

static bool can_keep_file(const struct stream *stream, const struct jail_plan *plan)
{
    /* Root's program has an unprivileged id, and could not reopen the file as /dev/stdout. */
    if (plan->identity->from_root || (stream->flags & O_APPEND) ||
        stream->status.st_uid != geteuid())
        return false;
    if ((stream->flags & O_ACCMODE) == O_RDWR)
        return true;
    /* A file without a name may be a memfd, which Landlock does not cover. */
    return !stream->is_input && stream->status.st_nlink && jail_uses_landlock(plan);
}

/* Lets an unprivileged id reopen a pipe to read, as `cat /dev/stdin` needs, but not to write. */
static bool share_input_pipe(const struct stream *stream, const struct identity *identity)
{
    struct statfs system;

    return stream->is_input && S_ISFIFO(stream->status.st_mode) &&
           stream->status.st_uid != identity->host_uid && identity->from_root &&
           !(stream->status.st_mode & (S_IWGRP | S_IWOTH)) && fstatfs(stream->fd, &system) == 0 &&
           system.f_type == PIPEFS_MAGIC && fchmod(stream->fd, 0644) == 0;
}

static bool can_keep(const struct stream *stream, const struct jail_plan *plan)
{
    return is_connected_unix_stream(stream) || share_input_pipe(stream, plan->identity) ||
           (S_ISREG(stream->status.st_mode) && can_keep_file(stream, plan));
}

static int relay(struct relays *relays, const struct stream *stream, struct jail_plan *plan)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    int theirs = ends[!stream->is_input], ours = ends[stream->is_input];

    plan->streams[stream->fd] = (struct jail_stream){STREAM_REPLACE, theirs, NULL};
    /* A write to /dev/stdout opens the pipe again, and the program may not be its owner. */
    if (fchmod(ours, 0666) < 0)
        return -1;
    if ((stream->flags & O_NONBLOCK) && fcntl(theirs, F_SETFL, O_NONBLOCK) < 0)
        return -1;
    if (stream->is_input)
        return input_open(&relays->inputs[stream->fd], stream->fd, ours);
    output_open(&relays->outputs[stream->fd], ours, stream->fd, &relays->budget);
    relays->outputs[stream->fd].log = relays->log;
    /* Streams that are on a second terminal come here. */
    if (terminal_device(stream) && !relays->policy->no_terminal_filter)
        output_add_filter(&relays->outputs[stream->fd]);
    return fcntl(ours, F_SETFL, O_NONBLOCK);
}

static int plan_stream(struct relays *relays, const struct stream *stream, struct jail_plan *plan)
{
    if (relays->relays_all ||
        (!stream->is_input && (relays->policy->max_output.value || relays->log)))
        return relay(relays, stream, plan);
    bool is_file = S_ISREG(stream->status.st_mode), is_null = is_memory_device(&stream->status);
    /* An owner could chmod the host's /dev/null. */
    bool owned = stream->status.st_uid == plan->identity->host_uid;

    if (is_null ? !owned : !plan->launch.serve && can_keep(stream, plan)) {
        relays->kept[stream->fd] = true;
        relays->file_mode[stream->fd] = is_file ? stream->status.st_mode : 0;
        return 0;
    }
    errno = 0;
    char *name = is_null || (is_file && stream->is_input) ? descriptor_name(stream->fd) : NULL;

    if (!name)
        return is_inconclusive(errno) ? -1 : relay(relays, stream, plan);
    plan->streams[stream->fd] = (struct jail_stream){STREAM_REOPEN, -1, name};
    return 0;
}

/* With 2>&1 both go through one pipe, which keeps their order. */
static bool share_relay(const struct relays *relays, const struct stream *streams, int fd,
                        struct jail_plan *plan)
{
    if (fd != STDERR_FILENO || streams[fd].is_input || relays->outputs[STDOUT_FILENO].from < 0 ||
        S_ISCHR(streams[fd].status.st_mode) || !same_file(&streams[STDOUT_FILENO], &streams[fd]))
        return false;
    plan->streams[fd] = plan->streams[STDOUT_FILENO];
    plan->streams[fd].fd = fcntl(plan->streams[fd].fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return true;
}

static int examine(struct stream *stream, int fd, struct error *error)
{
    *stream = (struct stream){.fd = fd, .flags = fcntl(fd, F_GETFL)};
    int mode = stream->flags & O_ACCMODE;

    stream->is_input = mode == O_RDONLY || (mode == O_RDWR && fd == STDIN_FILENO);
    /* The placeholder for a stream that the caller closed (cli/main.c) is close-on-exec. */
    if ((stream->flags & O_PATH) && (fcntl(fd, F_GETFD) & FD_CLOEXEC))
        return 0;
    if (fstat(fd, &stream->status) < 0)
        return fail_errno(error, "cannot examine %s", names[fd]);
    if (S_ISDIR(stream->status.st_mode))
        return fail(error, "%s is a folder, which would lead out of the sandbox", names[fd]);
    if ((stream->flags & O_PATH) || !(stream->status.st_mode & S_IFMT))
        return fail(error, "%s is not a stream", names[fd]);
    return 1;
}

/* All streams on the first terminal become the sandbox's terminal. */
static int plan_terminal(struct relays *relays, const struct stream *streams,
                         struct jail_plan *plan, struct error *error)
{
    unsigned device = 0;
    int best = -1;

    for (int fd = STDERR_FILENO; fd >= 0; fd--) {
        unsigned own = terminal_device(&streams[fd]);

        if (!own || (device && own != device))
            continue;
        device = own;
        plan->streams[fd].kind = STREAM_TERMINAL;
        if (best < 0 || (streams[best].flags & O_ACCMODE) != O_RDWR)
            best = fd;
    }
    bool alone = plan->streams[STDIN_FILENO].kind == STREAM_TERMINAL &&
                 plan->streams[STDOUT_FILENO].kind == STREAM_TERMINAL;

    relays->terminal.is_filtered = !relays->policy->no_terminal_filter;
    return best < 0 ? 0 : terminal_open(&relays->terminal, best, alone, &plan->terminal, error);
}

int relays_plan(struct relays *relays, const struct policy *policy, struct jail_plan *plan,
                struct error *error)
{
    struct pollfd events[RELAY_EVENTS];
    struct stream streams[3];
    int open[3];

    relays->policy = policy;
    relays->budget.left = relays->policy->max_output.value ?: UINT64_MAX;
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        plan->streams[fd] = (struct jail_stream){STREAM_KEEP, -1, NULL};
        open[fd] = examine(&streams[fd], fd, error);
        if (open[fd] < 0)
            return -1;
    }
    if (plan_terminal(relays, streams, plan, error) < 0)
        return -1;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (open[fd] && plan->streams[fd].kind != STREAM_TERMINAL &&
            !share_relay(relays, streams, fd, plan) && plan_stream(relays, &streams[fd], plan) < 0)
            return fail_errno(error, "cannot relay %s", names[fd]);

    /* If the reader has left already, the program's very first write must fail. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        output_watch(&relays->outputs[fd], events);
        if (events[1].fd >= 0 && poll(events, 2, 0) > 0)
            output_step(&relays->outputs[fd], events);
    }
    return 0;
}

void relays_watch(const struct relays *relays, struct pollfd events[RELAY_EVENTS])
{
    terminal_watch(&relays->terminal, events);
    events += TERMINAL_EVENTS;
    for (int fd = 0; fd <= STDERR_FILENO; fd++, events += 4) {
        input_watch(&relays->inputs[fd], events);
        output_watch(&relays->outputs[fd], events + 2);
    }
}

/* The peer of a pipe or socket sees the program's close only once we have closed it too. Standard
 * error stays open, for our own final messages. */
static void release_finished(struct relays *relays)
{
    for (int fd = 0; fd < STDERR_FILENO; fd++) {
        const struct input *input = &relays->inputs[fd];
        const struct output *output = &relays->outputs[fd];
        bool finished = (input->type && input->to < 0) || (output->type && output->from < 0) ||
                        (relays->kept[fd] && !relays->file_mode[fd]);

        if (!finished || relays->released[fd])
            continue;
        AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

        relays->released[fd] = dup2(nothing, fd) == fd;
    }
}

void relays_step(struct relays *relays, const struct pollfd events[RELAY_EVENTS],
                 bool input_was_read)
{
    terminal_step(&relays->terminal, events);
    events += TERMINAL_EVENTS;
    for (int fd = 0; fd <= STDERR_FILENO; fd++, events += 4) {
        input_step(&relays->inputs[fd], events, input_was_read);
        output_step(&relays->outputs[fd], events + 2);
    }
    release_finished(relays);
}

bool relays_drain(struct relays *relays, struct pollfd events[RELAY_EVENTS])
{
    struct output *outputs[] = {&relays->outputs[0], &relays->outputs[1], &relays->outputs[2],
                                &relays->terminal.output};
    bool left = false;

    for (size_t i = 0; i < RELAY_EVENTS; i++)
        events[i].fd = -1;
    for (size_t i = 0; i < COUNT(relays->inputs); i++)
        input_close(&relays->inputs[i]);
    for (size_t i = 0; i < COUNT(outputs); i++) {
        output_drain(outputs[i]);
        output_watch(outputs[i], events + 2 * i);
        left = left || outputs[i]->from >= 0;
    }
    return left;
}

int relays_close(struct relays *relays, struct error *error)
{
    int result = 0;

    terminal_close(&relays->terminal);
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        struct stat status;

        input_close(&relays->inputs[fd]);
        output_close(&relays->outputs[fd]);
        if (relays->file_mode[fd] && fstat(fd, &status) == 0 &&
            status.st_mode != relays->file_mode[fd])
            fchmod(fd, relays->file_mode[fd] & ~S_IFMT);
        if (relays->inputs[fd].contested)
            result = fail(error,
                          "another process read from the pipe on %s at the same time, so some data "
                          "reached both; give each reader a pipe of its own",
                          names[fd]);
        errno = relays->inputs[fd].failure ?: relays->outputs[fd].failure;
        if (errno)
            result = fail_errno(error, "cannot %s %s",
                                relays->inputs[fd].failure ? "read" : "write to", names[fd]);
    }
    return result;
}
