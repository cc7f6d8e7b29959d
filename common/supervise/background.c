/* The output of the jobs that exec sessions have left in the background. It goes to the log. A
 * sandbox that is not detached has none, and there it is dropped: the runner's own streams belong
 * to its command. */
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/file.h"
#include "supervise/supervisor.h"

/* Each takes a descriptor of the supervisor's. A job beyond them gets SIGPIPE. */
enum { MOST_JOB_OUTPUTS = 512 };

struct job_output {
    int fd;     /* non-blocking */
    int stream; /* of the log */
};

void background_adopt(struct supervisor *supervisor, int fd, int stream)
{
    struct control *control = &supervisor->control;
    struct epoll_event event = {EPOLLIN, {.fd = fd}};

    if (control->job_output_count == MOST_JOB_OUTPUTS ||
        epoll_ctl(control->events, EPOLL_CTL_ADD, fd, &event) < 0) {
        close_fd(&fd);
        return;
    }
    control->job_outputs = xrealloc(control->job_outputs, control->job_output_count + 1,
                                    sizeof(*control->job_outputs));
    control->job_outputs[control->job_output_count++] = (struct job_output){fd, stream};
}

/* Returns as read(2) does. */
static ssize_t log_piece(struct supervisor *supervisor, const struct job_output *output)
{
    static char piece[JOURNAL_LONGEST_PIECE];
    ssize_t got = read(output->fd, piece, sizeof(piece));

    if (got > 0 && supervisor->relays.log)
        journal_write(supervisor->relays.log, output->stream, piece, (size_t)got);
    return got;
}

void background_step(struct supervisor *supervisor, int fd)
{
    struct control *control = &supervisor->control;

    for (size_t i = 0; i < control->job_output_count; i++) {
        if (control->job_outputs[i].fd != fd)
            continue;
        ssize_t got = log_piece(supervisor, &control->job_outputs[i]);

        if (got > 0 || (got < 0 && errno == EAGAIN))
            return;
        /* sbx-exec may still hold a copy, which would keep it in the epoll set. */
        epoll_ctl(control->events, EPOLL_CTL_DEL, fd, NULL);
        close(fd);
        control->job_outputs[i] = control->job_outputs[--control->job_output_count];
        return;
    }
}

void background_finish(struct supervisor *supervisor)
{
    struct control *control = &supervisor->control;

    for (size_t i = 0; i < control->job_output_count; i++) {
        while (log_piece(supervisor, &control->job_outputs[i]) > 0)
            continue;
        close(control->job_outputs[i].fd);
    }
    control->job_output_count = 0;
    free(take_pointer(&control->job_outputs));
}
