#include "supervise/plumbing.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/socket.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/look.h"
#include "core/jail/landlock.h"

static const char *const names[] = {"standard input", "standard output", "standard error"};

struct stream {
    int fd;
    int flags;
    struct stat status;
    bool is_input;
};

void plumbing_init(struct plumbing *plumbing)
{
    *plumbing = (struct plumbing){
        .terminal = {.outer = -1, .master = -1, .output.from = -1, .next_look = NEVER}};
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        plumbing->inputs[fd] = INPUT_CLOSED;
        plumbing->outputs[fd].from = -1;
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
    /* A stranger could not open /dev/stdout. */
    if (plan->identity->from_root || (stream->flags & O_APPEND) ||
        stream->status.st_uid != geteuid())
        return false;
    if ((stream->flags & O_ACCMODE) == O_RDWR)
        return true;
    /* A file without a name may be a memfd, which Landlock does not cover. */
    return !stream->is_input && stream->status.st_nlink && landlock_available();
}

/* A stranger can be let in to read a pipe, as `cat /dev/stdin` needs, and still not write. */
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

static int relay(struct plumbing *plumbing, const struct stream *stream, struct jail_plan *plan)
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
        return input_open(&plumbing->inputs[stream->fd], stream->fd, ours);
    output_open(&plumbing->outputs[stream->fd], ours, stream->fd, &plumbing->budget);
    plumbing->outputs[stream->fd].log = plumbing->log;
    /* Streams that are on a second terminal come here. */
    if (terminal_device(stream) && !plumbing->policy->no_terminal_filter)
        output_add_filter(&plumbing->outputs[stream->fd]);
    return fcntl(ours, F_SETFL, O_NONBLOCK);
}

static int plan_stream(struct plumbing *plumbing, const struct stream *stream,
                       struct jail_plan *plan)
{
    if (plumbing->relays_all ||
        (!stream->is_input && (plumbing->policy->max_output.value || plumbing->log)))
        return relay(plumbing, stream, plan);
    bool is_file = S_ISREG(stream->status.st_mode), is_null = is_memory_device(&stream->status);
    /* An owner could chmod the host's /dev/null. */
    bool owned = stream->status.st_uid == plan->identity->host_uid;

    if (is_null ? !owned : !plan->launch.serve && can_keep(stream, plan)) {
        plumbing->kept[stream->fd] = true;
        plumbing->file_mode[stream->fd] = is_file ? stream->status.st_mode : 0;
        return 0;
    }
    errno = 0;
    char *name = is_null || (is_file && stream->is_input) ? descriptor_name(stream->fd) : NULL;

    if (!name)
        return is_no_answer(errno) ? -1 : relay(plumbing, stream, plan);
    plan->streams[stream->fd] = (struct jail_stream){STREAM_REOPEN, -1, name};
    return 0;
}

/* With 2>&1 both go through one pipe, which keeps their order. */
static bool share_relay(const struct plumbing *plumbing, const struct stream *streams, int fd,
                        struct jail_plan *plan)
{
    if (fd != STDERR_FILENO || streams[fd].is_input || plumbing->outputs[STDOUT_FILENO].from < 0 ||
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
    /* What stands in for a stream that the caller closed is close-on-exec. */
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
static int plan_terminal(struct plumbing *plumbing, const struct stream *streams,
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

    plumbing->terminal.is_filtered = !plumbing->policy->no_terminal_filter;
    return best < 0 ? 0 : terminal_open(&plumbing->terminal, best, alone, &plan->terminal, error);
}

int plumbing_plan(struct plumbing *plumbing, const struct policy *policy, struct jail_plan *plan,
                  struct error *error)
{
    struct pollfd events[PLUMBING_EVENTS];
    struct stream streams[3];
    int open[3];

    plumbing->policy = policy;
    plumbing->budget.left = plumbing->policy->max_output.value ?: UINT64_MAX;
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        plan->streams[fd] = (struct jail_stream){STREAM_KEEP, -1, NULL};
        open[fd] = examine(&streams[fd], fd, error);
        if (open[fd] < 0)
            return -1;
    }
    if (plan_terminal(plumbing, streams, plan, error) < 0)
        return -1;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (open[fd] && plan->streams[fd].kind != STREAM_TERMINAL &&
            !share_relay(plumbing, streams, fd, plan) &&
            plan_stream(plumbing, &streams[fd], plan) < 0)
            return fail_errno(error, "cannot relay %s", names[fd]);

    /* If the reader has left already, the program's very first write must fail. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        output_watch(&plumbing->outputs[fd], events);
        if (events[1].fd >= 0 && poll(events, 2, 0) > 0)
            output_step(&plumbing->outputs[fd], events);
    }
    return 0;
}

void plumbing_watch(const struct plumbing *plumbing, struct pollfd events[PLUMBING_EVENTS])
{
    terminal_watch(&plumbing->terminal, events);
    events += TERMINAL_EVENTS;
    for (int fd = 0; fd <= STDERR_FILENO; fd++, events += 4) {
        input_watch(&plumbing->inputs[fd], events);
        output_watch(&plumbing->outputs[fd], events + 2);
    }
}

/* The other side of a pipe or socket learns that the program has closed it only when we
 * have too. Standard error stays, for our own last words. */
static void release_finished(struct plumbing *plumbing)
{
    for (int fd = 0; fd < STDERR_FILENO; fd++) {
        const struct input *input = &plumbing->inputs[fd];
        const struct output *output = &plumbing->outputs[fd];
        bool finished = (input->type && input->to < 0) || (output->type && output->from < 0) ||
                        (plumbing->kept[fd] && !plumbing->file_mode[fd]);

        if (!finished || plumbing->released[fd])
            continue;
        AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

        plumbing->released[fd] = dup2(nothing, fd) == fd;
    }
}

void plumbing_step(struct plumbing *plumbing, const struct pollfd events[PLUMBING_EVENTS],
                   bool input_was_read)
{
    terminal_step(&plumbing->terminal, events);
    events += TERMINAL_EVENTS;
    for (int fd = 0; fd <= STDERR_FILENO; fd++, events += 4) {
        input_step(&plumbing->inputs[fd], events, input_was_read);
        output_step(&plumbing->outputs[fd], events + 2);
    }
    release_finished(plumbing);
}

bool plumbing_drain(struct plumbing *plumbing, struct pollfd events[PLUMBING_EVENTS])
{
    struct output *outputs[] = {&plumbing->outputs[0], &plumbing->outputs[1], &plumbing->outputs[2],
                                &plumbing->terminal.output};
    bool left = false;

    for (size_t i = 0; i < PLUMBING_EVENTS; i++)
        events[i].fd = -1;
    for (size_t i = 0; i < COUNT(plumbing->inputs); i++)
        input_close(&plumbing->inputs[i]);
    for (size_t i = 0; i < COUNT(outputs); i++) {
        output_drain(outputs[i]);
        output_watch(outputs[i], events + 2 * i);
        left = left || outputs[i]->from >= 0;
    }
    return left;
}

int plumbing_close(struct plumbing *plumbing, struct error *error)
{
    int result = 0;

    terminal_close(&plumbing->terminal);
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        struct stat status;

        input_close(&plumbing->inputs[fd]);
        output_close(&plumbing->outputs[fd]);
        if (plumbing->file_mode[fd] && fstat(fd, &status) == 0 &&
            status.st_mode != plumbing->file_mode[fd])
            fchmod(fd, plumbing->file_mode[fd] & ~S_IFMT);
        if (plumbing->inputs[fd].contested)
            result = fail(error,
                          "another process read from the pipe on %s at the same time, so some data "
                          "reached both; give each reader a pipe of its own",
                          names[fd]);
        errno = plumbing->inputs[fd].failure ?: plumbing->outputs[fd].failure;
        if (errno)
            result = fail_errno(error, "cannot %s %s",
                                plumbing->inputs[fd].failure ? "read" : "write to", names[fd]);
    }
    return result;
}
