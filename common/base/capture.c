#include "base/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/jobs.h"
#include "base/units.h"

enum { OUTPUT, ERRORS, PROCESS, WATCHED };

static _Noreturn void become(char *const *arguments, int output, int errors)
{
    int input = open("/dev/null", O_RDONLY | O_CLOEXEC);

    if (dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(errors, STDERR_FILENO) >= 0)
        execv(arguments[0], arguments);
    dprintf(errors, "cannot execute it: %s\n", strerror(errno));
    _exit(STATUS_CANNOT_EXECUTE);
}

/* Keeps what fits, and drops the rest so that the writer is never held up. */
static void take_some(struct pollfd *stream, char *text)
{
    char chunk[CAPTURE_SIZE];
    size_t used = strlen(text);
    ssize_t length = stream->revents ? read(stream->fd, chunk, sizeof(chunk)) : -1;

    if (length > 0)
        snprintf(text + used, CAPTURE_SIZE - used, "%.*s", (int)length, chunk);
    else if (stream->revents)
        stream->fd = -1;
}

/* The process tells when it is over, since something that it left behind may hold the pipes. */
static bool follow(struct capture *capture, struct pollfd *watched, usec_t deadline)
{
    while (now() < deadline) {
        struct timespec left = time_until(deadline);

        if (ppoll(watched, WATCHED, &left, NULL) <= 0)
            continue;
        if (!watched[OUTPUT].revents && !watched[ERRORS].revents)
            return true;
        take_some(&watched[OUTPUT], capture->output);
        take_some(&watched[ERRORS], capture->errors);
    }
    return false;
}

static int await(struct capture *capture, pid_t child, int output, int errors, usec_t patience,
                 struct error *error)
{
    AUTO_CLOSE int process = pidfd_open(child, 0);
    AUTO_FREE char *limit = format_duration(patience);
    struct pollfd watched[] = {{output, POLLIN, 0}, {errors, POLLIN, 0}, {process, POLLIN, 0}};
    int result = 0;

    if (process < 0)
        result = fail_errno(error, "cannot watch it");
    else if (!follow(capture, watched, deadline_in(patience)))
        result = fail(error, "it did not end within %s", limit);
    if (result < 0)
        kill(child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child, &capture->wait_status, 0));
    return result;
}

static int open_pipe(int *reader, int *writer)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    *reader = ends[0];
    *writer = ends[1];
    return 0;
}

int capture_run(struct capture *capture, char *const *arguments, usec_t patience,
                struct error *error)
{
    AUTO_CLOSE int output = -1, output_end = -1, errors = -1, errors_end = -1;

    *capture = (struct capture){0};
    if (open_pipe(&output, &output_end) < 0 || open_pipe(&errors, &errors_end) < 0)
        return fail_errno(error, "cannot make a pipe");
    usec_t began = now();
    pid_t child = jobs_fork();

    if (child < 0)
        return fail_errno(error, "cannot start '%s'", arguments[0]);
    if (child == 0)
        become(arguments, output_end, errors_end);
    close_fd(&output_end);
    close_fd(&errors_end);
    if (await(capture, child, output, errors, patience, error) < 0)
        return error_context(error, "'%s'", arguments[0]);
    capture->wall = now() - began;
    return 0;
}
