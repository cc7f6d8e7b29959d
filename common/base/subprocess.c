#include "base/subprocess.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/jobs.h"
#include "base/units.h"

/* None of our handlers may run in the child, which shares our memory. */
static void reset_signals(bool ignored_too)
{
    struct sigaction action;

    for (int number = 1; number < NSIG; number++)
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
            (ignored_too || action.sa_handler != SIG_IGN))
            signal(number, SIG_DFL);
}

static int set_descriptors(const struct subprocess *process)
{
    int copies[3];

    /* Duplicate them all first, since one source may have the number of another's target. */
    for (int fd = process->keeps_input; fd <= STDERR_FILENO; fd++)
        copies[fd] = fcntl(process->streams[fd] ?: open("/dev/null", O_RDWR | O_CLOEXEC),
                           F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    for (int fd = process->keeps_input; fd <= STDERR_FILENO; fd++)
        if (dup2(copies[fd], fd) < 0)
            return -1;
    if (process->is_detached && close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
        return -1;
    for (size_t i = 0; i < process->kept_count; i++)
        if (fcntl(process->kept[i], F_SETFD, 0) < 0)
            return -1;
    return 0;
}

static _Noreturn void execute(const struct subprocess *process, pid_t parent, volatile int *failure)
{
    char *const *environment = process->environment ?: environ;
    sigset_t none;

    sigemptyset(&none);
    reset_signals(process->is_detached);
    if (process->is_detached)
        setsid();
    else
        jobs_follow_parent(parent, process->blocks_signals ? SIGKILL : SIGTERM);
    if (!process->blocks_signals)
        sigprocmask(SIG_SETMASK, &none, NULL);
    if (set_descriptors(process) == 0 &&
        (!process->prepare || process->prepare(process->context) == 0))
        (process->path ? execve : execvpe)(process->path ?: process->arguments[0],
                                           process->arguments, environment);
    *failure = errno;
    _exit(STATUS_CANNOT_EXECUTE);
}

/* Like posix_spawn(), which however cannot set a parent-death signal or load a filter. */
pid_t subprocess_start(const struct subprocess *process)
{
    const pid_t parent = getpid();
    volatile int failure = 0;
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    const pid_t child = vfork();

    if (child == 0)
        execute(process, parent, &failure);
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    if (child < 0)
        failure = errno;
    else if (failure)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = failure;
    return failure ? -1 : child;
}

int shell_status(int wait_status)
{
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
}

/* As poll(), but the deadline gives -1 with ETIMEDOUT. */
static int poll_until(struct pollfd *events, size_t count, usec_t deadline)
{
    int ready;

    do {
        const struct timespec left = time_until(deadline);

        ready = ppoll(events, count, deadline == NEVER ? NULL : &left, NULL);
    } while (ready < 0 && errno == EINTR);
    if (ready == 0)
        errno = ETIMEDOUT;
    return ready ?: -1;
}

int subprocess_wait(pid_t child, usec_t deadline)
{
    AUTO_CLOSE int pidfd = deadline == NEVER ? -1 : pidfd_open(child, 0);
    const bool gives_up =
        deadline != NEVER &&
        (pidfd < 0 || poll_until(&(struct pollfd){pidfd, POLLIN, 0}, 1, deadline) < 0);
    const int cause = errno;
    int status;

    if (gives_up && kill(-child, SIGKILL) < 0)
        kill(child, SIGKILL);
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return -1;
    errno = cause;
    return gives_up ? -1 : shell_status(status);
}

/* Reads what has come, and stops watching a pipe at its end. Returns -1 with errno. */
static ssize_t read_some(struct pollfd *pipe, char *chunk, size_t room)
{
    const ssize_t length = pipe->revents ? read(pipe->fd, chunk, room) : 0;

    if (pipe->revents && length == 0)
        pipe->fd = -1;
    return length;
}

/* Stops when the child exits, not when the pipes close: a background process may hold them. */
static int read_outputs(struct capture *capture, const int pipes[2], pid_t child, size_t limit,
                        usec_t deadline)
{
    AUTO_CLOSE int pidfd = pidfd_open(child, 0);
    struct pollfd events[] = {{pipes[0], POLLIN, 0}, {pipes[1], POLLIN, 0}, {pidfd, POLLIN, 0}};
    char chunk[1 << 14];

    while (pidfd >= 0 && poll_until(events, COUNT(events), deadline) > 0) {
        /* The child may have written and exited after the kernel had looked at the pipes. */
        if (!events[0].revents && !events[1].revents && poll(events, 2, 0) == 0)
            return 0;
        ssize_t length = read_some(&events[0], chunk, sizeof(chunk));

        if (length < 0)
            return -1;
        errno = now() < deadline ? EFBIG : ETIMEDOUT;
        if (errno == ETIMEDOUT || (size_t)length > limit - capture->length)
            return -1;
        capture->output = xrealloc(capture->output, capture->length + (size_t)length + 1, 1);
        *(char *)mempcpy(capture->output + capture->length, chunk, (size_t)length) = '\0';
        capture->length += (size_t)length;

        const size_t used = strlen(capture->errors);

        if ((length = read_some(&events[1], chunk, sizeof(chunk))) < 0)
            return -1;
        snprintf(capture->errors + used, sizeof(capture->errors) - used, "%.*s", (int)length,
                 chunk);
    }
    return -1;
}

static int run_and_capture(struct subprocess *process, size_t limit, usec_t timeout,
                           struct capture *capture, struct error *error)
{
    const char *name = process->arguments[0];
    const usec_t began = now(), deadline = deadline_in(timeout);
    AUTO_CLOSE int output = -1, output_end = -1, errors = -1, errors_end = -1;

    if (open_pipe(&output, &output_end) < 0 ||
        (!process->streams[2] && open_pipe(&errors, &errors_end) < 0))
        return fail_errno(error, "cannot make a pipe");
    process->streams[1] = output_end;
    process->streams[2] = process->streams[2] ?: errors_end;
    const pid_t child = subprocess_start(process);

    if (child < 0)
        return fail_errno(error, "cannot run '%s'", name);
    close_fd(&output_end);
    close_fd(&errors_end);
    const int failure =
        read_outputs(capture, (int[]){output, errors}, child, limit, deadline) < 0 ? errno : 0;

    capture->status = subprocess_wait(child, failure ? 0 : NEVER);
    capture->wall = now() - began;
    if (!failure && capture->status >= 0)
        return 0;
    errno = failure ?: errno;
    if (errno != ETIMEDOUT)
        return fail_errno(error, "cannot read the output of '%s'", name);
    AUTO_FREE char *duration = format_duration(timeout);

    return fail(error, "'%s': it did not end within %s", name, duration);
}

int subprocess_capture(struct subprocess process, size_t limit, usec_t timeout,
                       struct capture *capture, struct error *error)
{
    /* While SIGCHLD is ignored, no child can be waited for. */
    const sighandler_t before = signal(SIGCHLD, SIG_DFL);

    capture_free(capture);
    capture->output = xstrdup("");
    const int result = run_and_capture(&process, limit, timeout, capture, error);

    signal(SIGCHLD, before);
    return result;
}

void capture_free(struct capture *capture)
{
    free(capture->output);
    *capture = (struct capture){0};
}
