#include "supervise/input.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/file.h"
#include "base/turn.h"
#include "supervise/pipe.h"

enum { COPY_SIZE = 64 << 10, MOST_EXTENSIONS = 16 };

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
    input->last_read = now();
    input->timer_set_to = NEVER;
    if (S_ISFIFO(input->type) || S_ISSOCK(input->type)) {
        input->timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
        if (input->timer < 0)
            return -1;
    }
    return fcntl(to, F_SETFL, O_NONBLOCK | O_ASYNC);
}

static bool is_seekable(const struct input *input)
{
    return S_ISREG(input->type) || S_ISBLK(input->type);
}

static bool takes_turns(const struct input *input)
{
    return input->timer >= 0;
}

/* Sets the locks to suit the state. The longer the program has not read, the longer we yield. */
static void enter(struct input *input, enum input_state state)
{
    if (state == INPUT_WAITING || input->state == INPUT_WAITING)
        turn_ask(input->from, state == INPUT_WAITING);
    if (takes_turns(input) && state != INPUT_PEEKING && state != INPUT_TAKING_BACK)
        turn_release(input->from);
    if (state == INPUT_TAKING_BACK)
        turn_ask(input->reader, true);
    else
        close_fd(&input->reader);
    input->state = state;
    input->since = now();
    input->next_poll = turn_next_poll(state == INPUT_YIELDING ? input->last_read : input->since);
}

/* Copies the first bytes of the caller's pipe without consuming them. */
static size_t read_head(struct input *input, char head[sizeof(input->head)])
{
    if (input->probe[0] < 0 && pipe2(input->probe, O_CLOEXEC | O_NONBLOCK) < 0)
        return 0;
    ssize_t length = tee(input->from, input->probe[1], sizeof(input->head), SPLICE_F_NONBLOCK);

    return length > 0 && read(input->probe[0], head, (size_t)length) == length ? (size_t)length : 0;
}

/* Returns how much there was, up to `most`. */
static ssize_t discard(struct input *input, int pipe, size_t most)
{
    if (input->sink < 0)
        input->sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
    ssize_t length = splice(pipe, NULL, input->sink, NULL, most, SPLICE_F_NONBLOCK);

    return length < 0 && errno == EAGAIN ? 0 : length;
}

static void consume_from_pipe(struct input *input, size_t amount)
{
    char head[sizeof(input->head)];

    /* Another reader has taken the peeked bytes. What is there now must not be thrown away. */
    if (read_head(input, head) < input->head_length ||
        memcmp(head, input->head, input->head_length) != 0) {
        input->contested = true;
        return;
    }
    if (discard(input, input->from, amount) < 0)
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

/* The program can write into its own pipe, so the count is capped at what was peeked. */
static size_t unread(const struct input *input)
{
    int waiting = 0;

    ioctl(input->to, FIONREAD, &waiting);
    return MIN((size_t)waiting, input->peeked);
}

void input_close(struct input *input)
{
    if (input->peeked)
        consume(input, input->peeked - unread(input));
    input->peeked = 0;
    enter(input, INPUT_IDLE);
    close_fd(&input->to);
    close_fd(&input->timer);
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

static void offer_input(struct input *input)
{
    if (S_ISFIFO(input->type))
        input->head_length = read_head(input, input->head);
    /* Half a pipe, so that the writer can fill the other half meanwhile. */
    ssize_t peeked = S_ISFIFO(input->type)
                         ? tee(input->from, input->to, BULK_PIPE_SIZE / 2, SPLICE_F_NONBLOCK)
                         : peek(input);

    if (peeked > 0 && !S_ISFIFO(input->type))
        peeked = write(input->to, buffer, (size_t)peeked);
    if (peeked > 0) {
        input->peeked = (size_t)peeked;
        enter(input, INPUT_PEEKING);
    } else if (peeked < 0 && errno == EAGAIN) {
        enter(input, INPUT_IDLE);
    } else {
        if (peeked < 0 && errno != EPIPE)
            input->failure = errno;
        input_close(input);
    }
}

static void begin_turn(struct input *input)
{
    if (!takes_turns(input) || turn_take(input->from)) {
        input->in_line = false;
        input->extensions = 0;
        offer_input(input);
    } else if (input->state != INPUT_WAITING) {
        enter(input, INPUT_WAITING);
    }
}

/* Consumes `amount` bytes and returns the last. From a pipe it is consumed separately,
 * to see it. */
static char consume_to_last(struct input *input, size_t amount)
{
    if (S_ISSOCK(input->type)) {
        consume(input, amount);
        return buffer[amount - 1];
    }
    consume(input, amount - 1);
    if (amount > 1 && !input->contested)
        input->head_length = read_head(input, input->head);
    consume(input, 1);
    return *input->head;
}

/* Our pipe is empty, and the program has read `amount` of the peeked bytes. A shell reads a line a
 * byte at a time, so a turn is extended for a while if its end would split a line. */
static void end_peek(struct input *input, size_t amount)
{
    bool is_wanted = takes_turns(input) && turn_is_wanted(input->from);

    if (is_wanted && amount) {
        char last = consume_to_last(input, amount);

        input->in_line = last && last != '\n';
    } else {
        consume(input, amount);
    }
    input->peeked = 0;
    if (amount)
        input->last_read = now();
    if (input->failure || input->contested)
        input_close(input);
    else if (is_wanted && (!input->in_line || input->extensions++ >= MOST_EXTENSIONS))
        enter(input, INPUT_YIELDING);
    else if (takes_turns(input))
        offer_input(input);
    else
        enter(input, INPUT_IDLE);
}

/* One call empties the pipe, so each byte goes either to the program or back to us. */
static void take_back(struct input *input)
{
    if (input->reader < 0)
        input->reader = open_read_end(input->to);
    if (input->reader < 0)
        return;
    if (!turn_take(input->reader)) {
        if (input->state != INPUT_TAKING_BACK)
            enter(input, INPUT_TAKING_BACK);
        return;
    }
    ssize_t left = discard(input, input->reader, INT_MAX);

    if (left < 0) {
        input->failure = errno;
        input_close(input);
        return;
    }
    end_peek(input, input->peeked - MIN((size_t)left, input->peeked));
}

static void poll_locks(struct input *input)
{
    if (input->state == INPUT_WAITING || input->state == INPUT_YIELDING)
        begin_turn(input);
    else if (input->state == INPUT_TAKING_BACK || turn_is_wanted(input->from))
        take_back(input);
}

static void on_timer_event(struct input *input)
{
    uint64_t count;

    (void)!read(input->timer, &count, sizeof(count));
    input->timer_set_to = NEVER;
    if (now() < input->next_poll)
        return;
    input->next_poll = turn_next_poll(input->since);
    poll_locks(input);
}

/* A timer that is due too early is left as it is, which saves bulk data a call for each peek. */
static void set_timer(struct input *input)
{
    if (!takes_turns(input) || input->state == INPUT_IDLE ||
        input->timer_set_to <= input->next_poll)
        return;
    input->timer_set_to = input->next_poll;
    timerfd_settime(input->timer, TFD_TIMER_ABSTIME,
                    &(struct itimerspec){.it_value = to_timespec(input->next_poll)}, NULL);
}

void input_watch(const struct input *input, struct pollfd events[2])
{
    int waiting = 0, fd = input->state == INPUT_IDLE ? input->from : input->timer;

    /* Offer no input while the pipe holds bytes that the program wrote there itself. */
    if (input->to < 0 ||
        (input->state == INPUT_IDLE && ioctl(input->to, FIONREAD, &waiting) == 0 && waiting))
        fd = -1;
    events[0] = (struct pollfd){fd, POLLIN, 0};
    events[1] = (struct pollfd){input->to, 0, 0};
}

void input_step(struct input *input, const struct pollfd events[2], bool was_read)
{
    if (events[1].revents)
        input_close(input);
    else if (was_read && input->peeked && !unread(input))
        end_peek(input, input->peeked);
    else if (events[0].revents && input->state == INPUT_IDLE)
        begin_turn(input);
    else if (events[0].revents)
        on_timer_event(input);
    set_timer(input);
}
