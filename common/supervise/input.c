#include "supervise/input.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "supervise/pipe.h"

enum { COPY_SIZE = 64 << 10 };

static char buffer[COPY_SIZE];

int input_open(struct input *input, int from, int to)
{
    struct stat status;

    *input = INPUT_CLOSED;
    input->from = from;
    input->to = to;
    if (fstat(from, &status) < 0 || fcntl(to, F_SETOWN, getpid()) < 0)
        return -1;
    input->type = status.st_mode;
    return fcntl(to, F_SETFL, O_NONBLOCK | O_ASYNC);
}

static bool is_seekable(const struct input *input)
{
    return S_ISREG(input->type) || S_ISBLK(input->type);
}

/* Copies the first bytes of the caller's pipe without consuming them. */
static size_t read_mark(struct input *input, char mark[sizeof(input->mark)])
{
    if (input->probe[0] < 0 && pipe2(input->probe, O_CLOEXEC | O_NONBLOCK) < 0)
        return 0;
    ssize_t length = tee(input->from, input->probe[1], sizeof(input->mark), SPLICE_F_NONBLOCK);

    return length > 0 && read(input->probe[0], mark, (size_t)length) == length ? (size_t)length : 0;
}

static void consume_from_pipe(struct input *input, size_t amount)
{
    char mark[sizeof(input->mark)];

    /* What lies there now is not what the program read, and must not be thrown away. */
    if (read_mark(input, mark) < input->mark_length ||
        memcmp(mark, input->mark, input->mark_length) != 0) {
        input->contested = true;
        return;
    }
    if (input->sink < 0)
        input->sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (splice(input->from, NULL, input->sink, NULL, amount, SPLICE_F_NONBLOCK) < 0 &&
        errno != EAGAIN)
        input->failure = errno;
    pipe_count(&input->moved, amount, input->from, input->to);
}

static void consume(struct input *input, size_t amount)
{
    if (!amount)
        return;
    if (S_ISFIFO(input->type)) {
        consume_from_pipe(input, amount);
    } else if (S_ISSOCK(input->type)) {
        recv(input->from, buffer, amount, MSG_DONTWAIT);
    } else if (is_seekable(input)) {
        lseek(input->from, (off_t)amount, SEEK_CUR);
    }
}

/* The program can write into its own pipe, so the count is not trusted beyond the loan. */
static size_t unread(const struct input *input)
{
    int waiting = 0;

    ioctl(input->to, FIONREAD, &waiting);
    return MIN((size_t)waiting, input->lent);
}

void input_close(struct input *input)
{
    if (input->to >= 0 && input->lent)
        consume(input, input->lent - unread(input));
    close_fd(&input->to);
    close_fd(&input->sink);
    close_fd(&input->probe[0]);
    close_fd(&input->probe[1]);
}

/* A device cannot be read without consuming, so it gives only what the pipe is sure to take. */
static ssize_t peek(const struct input *input)
{
    if (S_ISSOCK(input->type))
        return recv(input->from, buffer, sizeof(buffer), MSG_PEEK | MSG_DONTWAIT);
    if (is_seekable(input))
        return pread(input->from, buffer, sizeof(buffer), lseek(input->from, 0, SEEK_CUR));
    return read(input->from, buffer, PIPE_BUF);
}

static void lend(struct input *input)
{
    if (S_ISFIFO(input->type))
        input->mark_length = read_mark(input, input->mark);
    /* Half a pipe, so that the writer can fill the other half meanwhile. */
    ssize_t lent = S_ISFIFO(input->type)
                       ? tee(input->from, input->to, BULK_PIPE_SIZE / 2, SPLICE_F_NONBLOCK)
                       : peek(input);

    if (lent > 0 && !S_ISFIFO(input->type))
        lent = write(input->to, buffer, (size_t)lent);
    if (lent > 0) {
        input->lent = (size_t)lent;
    } else if (lent == 0 || errno != EAGAIN) {
        if (lent < 0 && errno != EPIPE)
            input->failure = errno;
        input_close(input);
    }
}

void input_watch(const struct input *input, struct pollfd events[2])
{
    int waiting = 0;
    bool wanted = input->to >= 0 && !input->lent;

    /* Nothing is lent behind bytes that the program wrote there itself. */
    if (wanted && ioctl(input->to, FIONREAD, &waiting) == 0 && waiting)
        wanted = false;
    events[0] = (struct pollfd){wanted ? input->from : -1, POLLIN, 0};
    events[1] = (struct pollfd){input->to, 0, 0};
}

void input_step(struct input *input, const struct pollfd events[2], bool was_read)
{
    if (events[1].revents) {
        input_close(input);
    } else if (events[0].revents) {
        lend(input);
    } else if (was_read && input->to >= 0 && input->lent && !unread(input)) {
        consume(input, input->lent);
        input->lent = 0;
        if (input->failure || input->contested)
            input_close(input);
        else if (S_ISFIFO(input->type))
            lend(input);
    }
}
