#include "cmd/oci/steps.h"

#include <unistd.h>

#include "base/file.h"
#include "base/socket.h"

struct message {
    enum step step;
    pid_t pid;
    struct error error;
};

void step_send(int channel, enum step step, pid_t pid, int fd)
{
    struct message message = {.step = step, .pid = pid};

    socket_send(channel, &message, offsetof(struct message, error), &fd, fd >= 0);
}

void step_fail(int channel, const struct error *error)
{
    struct message message = {.step = STEP_FAILED, .error = *error};

    socket_send(channel, &message, sizeof(message), NULL, 0);
    _exit(error->status);
}

int step_expect(int channel, enum step step, pid_t *pid, int *fd, struct error *error)
{
    struct message message = {.step = STEP_END};
    AUTO_CLOSE int passed = -1;

    if (socket_receive(channel, &message, sizeof(message), &passed, 1) < 0 && step == STEP_END)
        return fail_errno(error, "the container's process has not started");
    if (message.step == STEP_FAILED) {
        *error = message.error;
        error->text[sizeof(error->text) - 1] = '\0';
        return -1;
    }
    if (message.step != step)
        return fail(error, "the container's process ended while it was being set up; a limit on "
                           "its memory may be too low");
    if (pid)
        *pid = message.pid;
    if (fd)
        *fd = take_fd(&passed);
    return 0;
}
