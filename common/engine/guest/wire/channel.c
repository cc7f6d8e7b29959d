#include "engine/guest/wire/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/turn.h"

/* After bulk data, grows the pipe to one frame, so that one read empties it and splits no write. */
static void count_bulk(uint64_t *moved, size_t amount, int pipe)
{
    enum { BULK = 32 << 10 };

    if (*moved < BULK && *moved + amount >= BULK && fcntl(pipe, F_GETPIPE_SZ) < FRAME_MAX)
        fcntl(pipe, F_SETPIPE_SZ, FRAME_MAX);
    *moved += amount;
}

void channels_init(struct channels *channels, struct link *link)
{
    channels->link = link;
    channels->scratch[0] = channels->scratch[1] = -1;
    for (size_t i = 0; i < FIRST_SOCKET_CHANNEL; i++)
        channels->senders[i].fd = channels->receivers[i].fd = -1;
}

/* A channel is set up only now, so that the unused ones take none of a guest's memory. */
static void count_up_to(struct channels *channels, unsigned number)
{
    for (; channels->count <= number; channels->count++)
        channels->senders[channels->count].fd = channels->receivers[channels->count].fd = -1;
}

void channel_send(struct channels *channels, unsigned number, int fd, bool peeks)
{
    count_up_to(channels, number);
    channels->senders[number] = (struct sender){.fd = fd,
                                                .awaits_shut = true,
                                                .peeks = peeks,
                                                .takes_turns = peeks && lseek(fd, 0, SEEK_CUR) < 0};
}

void channel_receive(struct channels *channels, unsigned number, int fd, bool is_peeked)
{
    count_up_to(channels, number);
    channels->receivers[number] =
        (struct receiver){.fd = fd, .awaits_eof = true, .is_peeked = is_peeked};
}

int channel_join(struct channels *channels, unsigned number, int fd)
{
    int copy = fcntl(fd, F_SETFL, O_NONBLOCK) < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 3);

    if (copy < 0) {
        close_fd(&fd);
        return -1;
    }
    channel_send(channels, number, fd, false);
    channel_receive(channels, number, copy, false);
    return 0;
}

bool channel_is_free(const struct channels *channels, unsigned number)
{
    const struct sender *sender = &channels->senders[number];
    const struct receiver *receiver = &channels->receivers[number];

    return number >= channels->count ||
           (sender->fd < 0 && !sender->awaits_shut && receiver->fd < 0 && !receiver->awaits_eof);
}

static void end_sender(struct channels *channels, unsigned number)
{
    if (channels->senders[number].fd < 0)
        return;
    close_fd(&channels->senders[number].fd);
    link_send(channels->link, FRAME_EOF, number, NULL, 0);
}

static ssize_t peek(struct channels *channels, unsigned number, int fd)
{
    off_t offset = lseek(fd, 0, SEEK_CUR);

    if (offset >= 0)
        return link_send_from(channels->link, number, fd, offset);
    if (channels->scratch[0] < 0) {
        if (pipe2(channels->scratch, O_CLOEXEC | O_NONBLOCK) < 0)
            return -1;
        fcntl(channels->scratch[0], F_SETPIPE_SZ, FRAME_MAX);
    }
    ssize_t copied = tee(fd, channels->scratch[1], FRAME_MAX, SPLICE_F_NONBLOCK);

    return copied <= 0 ? copied : link_send_from(channels->link, number, channels->scratch[0], -1);
}

static bool has_room(const struct sender *sender)
{
    return sender->peeks ? !sender->unacked && !sender->next_poll
                         : sender->unacked + FRAME_MAX <= WINDOW;
}

/* Takes the turn on the pipe (base/turn.h), unless the supervisor is waiting for it. */
static bool begin_turn(struct sender *sender)
{
    sender->peeked_at = now();
    sender->next_poll = turn_next_poll(sender->peeked_at);
    return !turn_is_wanted(sender->fd) && turn_take(sender->fd);
}

static void end_turn(struct sender *sender)
{
    if (sender->takes_turns && sender->fd >= 0)
        turn_release(sender->fd);
    sender->next_poll = 0;
}

/* Returns false if there was nothing to read yet. */
static bool pump(struct channels *channels, unsigned number)
{
    struct sender *sender = &channels->senders[number];

    if (sender->takes_turns && !begin_turn(sender))
        return false;
    ssize_t got = sender->peeks ? peek(channels, number, sender->fd)
                                : link_send_from(channels->link, number, sender->fd, -1);

    if (got < 0 && errno == EAGAIN) {
        end_turn(sender);
        return false;
    }
    if (got <= 0) {
        end_sender(channels, number);
        return true;
    }
    sender->unacked += (size_t)got;
    count_bulk(&sender->moved, (size_t)got, sender->fd);
    return true;
}

static char discard_buffer[FRAME_MAX];

static void consume(int fd, size_t amount)
{
    if (lseek(fd, (off_t)amount, SEEK_CUR) < 0)
        (void)!read(fd, discard_buffer, amount);
}

static bool take_ack(struct sender *sender, int32_t amount)
{
    if (!sender->awaits_shut || amount <= 0 || (size_t)amount > sender->unacked)
        return false;
    sender->unacked -= (size_t)amount;
    if (sender->peeks && sender->fd >= 0)
        consume(sender->fd, (size_t)amount);
    if (!sender->unacked)
        end_turn(sender);
    return true;
}

static bool take_return(struct sender *sender)
{
    if (!sender->awaits_shut || !sender->peeks || !sender->unacked)
        return false;
    sender->unacked = 0;
    end_turn(sender);
    return true;
}

/* The program can write into its own pipe, so the count is capped at what we wrote there. */
static size_t still_unread(const struct receiver *receiver)
{
    int waiting = 0;

    ioctl(receiver->fd, FIONREAD, &waiting);
    return MIN((size_t)waiting, receiver->unread);
}

static void ack(struct channels *channels, unsigned number, size_t amount)
{
    if (amount)
        link_send_number(channels->link, FRAME_ACK, number, (int32_t)amount);
}

static void end_receiver(struct channels *channels, unsigned number)
{
    struct receiver *receiver = &channels->receivers[number];

    if (receiver->fd < 0)
        return;
    if (receiver->unread)
        ack(channels, number, receiver->unread - still_unread(receiver));
    /* The sender holds a dup of the socket, so close() alone would not signal end of file. */
    if (number >= FIRST_SOCKET_CHANNEL)
        shutdown(receiver->fd, SHUT_WR);
    close_fd(&receiver->fd);
    free(receiver->pending.data);
    *receiver = (struct receiver){.fd = -1, .awaits_eof = receiver->awaits_eof};
    link_send(channels->link, FRAME_SHUT, number, NULL, 0);
}

/* Several runs may share the pipe that text goes to. Its lines stay whole there if each write is
 * atomic and ends with a newline. */
static size_t piece_length(unsigned number, const char *data, size_t length)
{
    if (number >= CHANNEL_TERMINAL || length <= PIPE_BUF || data[length - 1] != '\n')
        return length;
    const char *newline = memrchr(data, '\n', PIPE_BUF);

    return newline ? (size_t)(newline + 1 - data) : length;
}

/* Returns how much was written, or -1 if the reader has left. */
static ssize_t deliver(struct channels *channels, unsigned number, const char *data, size_t length)
{
    struct receiver *receiver = &channels->receivers[number];
    size_t done = 0;

    count_bulk(&receiver->moved, length, receiver->fd);
    while (done < length) {
        size_t piece =
            receiver->is_peeked ? length - done : piece_length(number, data + done, length - done);
        ssize_t put = write(receiver->fd, data + done, piece);

        if (put < 0 && errno != EAGAIN)
            return -1;
        done += put < 0 ? 0 : (size_t)put;
        if (put != (ssize_t)piece)
            break;
    }
    if (receiver->is_peeked)
        receiver->unread += done;
    else
        ack(channels, number, done);
    return (ssize_t)done;
}

static void deliver_pending(struct channels *channels, unsigned number)
{
    struct receiver *receiver = &channels->receivers[number];
    struct queue *pending = &receiver->pending;
    ssize_t done = queue_length(pending) ? deliver(channels, number, pending->data + pending->start,
                                                   queue_length(pending))
                                         : 0;

    if (done > 0) {
        queue_drop(pending, (size_t)done);
        receiver->owed -= MIN(receiver->owed, (size_t)done);
    }
    if (done < 0 || (!receiver->awaits_eof && !queue_length(pending)))
        end_receiver(channels, number);
}

static bool take_data(struct channels *channels, const struct frame *frame)
{
    struct receiver *receiver = &channels->receivers[frame->channel];
    struct queue *pending = &receiver->pending;
    ssize_t done = 0;

    if (!receiver->awaits_eof || queue_length(pending) + frame->length > WINDOW)
        return false;
    if (receiver->fd < 0)
        return true;
    if (!queue_length(pending))
        done = deliver(channels, frame->channel, frame->data, frame->length);
    if (done < 0) {
        end_receiver(channels, frame->channel);
    } else if ((size_t)done < frame->length) {
        size_t rest = frame->length - (size_t)done;

        memcpy(queue_reserve(pending, rest), frame->data + done, rest);
        pending->end += rest;
    }
    return true;
}

static bool may_outlive_program(const struct channels *channels, unsigned number)
{
    return channels->has_background &&
           (number == STDOUT_FILENO || number == STDERR_FILENO || number == CHANNEL_TERMINAL);
}

static bool take_background(struct channels *channels, unsigned number)
{
    struct receiver *receiver = &channels->receivers[number];

    if (!may_outlive_program(channels, number) || !receiver->awaits_eof || receiver->is_background)
        return false;
    receiver->is_background = true;
    receiver->owed = queue_length(&receiver->pending);
    return true;
}

bool channels_take(struct channels *channels, const struct frame *frame)
{
    struct sender *sender = &channels->senders[frame->channel];
    struct receiver *receiver = &channels->receivers[frame->channel];

    if (frame->channel >= MAX(channels->count, FIRST_SOCKET_CHANNEL))
        return false;
    if (frame->type == FRAME_DATA)
        return take_data(channels, frame);
    if (frame->type == FRAME_ACK)
        return take_ack(sender, frame_number(frame));
    if (frame->type == FRAME_RETURN)
        return take_return(sender);
    if (frame->type == FRAME_BACKGROUND)
        return take_background(channels, frame->channel);
    if (frame->type == FRAME_RECALL) {
        receiver->is_recalled = receiver->unread || queue_length(&receiver->pending);
        return true;
    }
    if (frame->type == FRAME_EOF && receiver->awaits_eof) {
        receiver->awaits_eof = false;
        if (receiver->fd >= 0)
            deliver_pending(channels, frame->channel);
        return true;
    }
    if (frame->type == FRAME_SHUT && sender->awaits_shut) {
        sender->awaits_shut = false;
        end_sender(channels, frame->channel);
        return true;
    }
    return false;
}

size_t channels_watch(const struct channels *channels, struct pollfd events[CHANNEL_EVENTS])
{
    for (size_t i = 0; i < channels->count; i++) {
        const struct sender *sender = &channels->senders[i];
        const struct receiver *receiver = &channels->receivers[i];

        events[2 * i] = (struct pollfd){has_room(sender) ? sender->fd : -1, POLLIN, 0};
        events[2 * i + 1] =
            (struct pollfd){receiver->fd, queue_length(&receiver->pending) ? POLLOUT : 0, 0};
    }
    return 2 * (size_t)channels->count;
}

void channels_step(struct channels *channels, const struct pollfd *events, size_t count)
{
    for (unsigned i = 0; i < count / 2; i++, events += 2) {
        if (events[0].revents && events[0].fd == channels->senders[i].fd)
            pump(channels, i);
        if (!events[1].revents || events[1].fd != channels->receivers[i].fd)
            continue;
        if (events[1].revents & (POLLERR | POLLHUP))
            end_receiver(channels, i);
        else
            deliver_pending(channels, i);
    }
}

size_t channels_ack_reads(struct channels *channels)
{
    size_t left = 0;

    for (unsigned i = 0; i < CHANNEL_TERMINAL; i++) {
        struct receiver *receiver = &channels->receivers[i];
        size_t unread = receiver->unread ? still_unread(receiver) : 0;

        left += unread;
        if (unread || !receiver->unread)
            continue;
        ack(channels, i, receiver->unread);
        receiver->unread = 0;
    }
    return left;
}

usec_t channels_recall_peeked(struct channels *channels)
{
    usec_t soonest = NEVER;

    for (unsigned i = 0; i < CHANNEL_TERMINAL; i++) {
        struct sender *sender = &channels->senders[i];

        if (sender->fd < 0 || !sender->next_poll)
            continue;
        if (now() >= sender->next_poll) {
            bool is_wanted = sender->unacked && turn_is_wanted(sender->fd);

            if (is_wanted)
                link_send(channels->link, FRAME_RECALL, i, NULL, 0);
            sender->next_poll =
                sender->unacked && !is_wanted ? turn_next_poll(sender->peeked_at) : 0;
        }
        soonest = MIN(soonest, sender->next_poll ?: NEVER);
    }
    return soonest;
}

/* One read empties the pipe, so each byte goes either to the program or back to the host. */
static void return_peeked(struct channels *channels, unsigned number)
{
    struct receiver *receiver = &channels->receivers[number];
    AUTO_CLOSE int reader = open_read_end(receiver->fd);

    if (reader < 0)
        return;
    ssize_t got = read(reader, discard_buffer, sizeof(discard_buffer));
    size_t left = got < 0 ? 0 : MIN((size_t)got, receiver->unread);

    ack(channels, number, receiver->unread - left);
    if (left || queue_length(&receiver->pending))
        link_send(channels->link, FRAME_RETURN, number, NULL, 0);
    queue_drop(&receiver->pending, queue_length(&receiver->pending));
    receiver->unread = 0;
}

void channels_return_peeked(struct channels *channels)
{
    for (unsigned i = 0; i < CHANNEL_TERMINAL; i++) {
        if (channels->receivers[i].is_recalled)
            return_peeked(channels, i);
        channels->receivers[i].is_recalled = false;
    }
}

/* All that the program wrote has been sent, but another process may hold the pipe. */
static void end_programs_output(struct channels *channels, unsigned number)
{
    channels->senders[number].is_background = may_outlive_program(channels, number);
    if (channels->senders[number].is_background)
        link_send(channels->link, FRAME_BACKGROUND, number, NULL, 0);
    else
        end_sender(channels, number);
}

void channels_wind_up(struct channels *channels)
{
    for (unsigned i = 0; i < channels->count; i++) {
        struct sender *sender = &channels->senders[i];

        end_receiver(channels, i);
        if (sender->fd >= 0 && !sender->last)
            sender->last = pipe_horizon(sender->fd, sender->moved);
        while (sender->fd >= 0 && !sender->is_background && has_room(sender))
            if (sender->moved >= sender->last || !pump(channels, i))
                end_programs_output(channels, i);
    }
}

void channels_abandon(struct channels *channels)
{
    for (unsigned i = 0; i < channels->count; i++)
        channels_take(channels, &(struct frame){.type = FRAME_EOF, .channel = i});
}

static bool delivered_below(const struct channels *channels, unsigned limit)
{
    for (const struct receiver *each = channels->receivers; each < channels->receivers + limit;
         each++)
        if (each->fd >= 0 && (!each->is_background || each->owed))
            return false;
    return true;
}

bool channels_delivered(const struct channels *channels)
{
    return delivered_below(channels, channels->count);
}

bool channels_streams_delivered(const struct channels *channels)
{
    return delivered_below(channels, FIRST_SOCKET_CHANNEL);
}

bool channels_receive_background(const struct channels *channels)
{
    for (unsigned i = 0; i < FIRST_SOCKET_CHANNEL; i++)
        if (channels->receivers[i].fd >= 0 && channels->receivers[i].is_background)
            return true;
    return false;
}

void channels_reset_sockets(struct channels *channels)
{
    const struct linger none = {.l_onoff = 1};

    for (unsigned i = FIRST_SOCKET_CHANNEL; i < channels->count; i++) {
        if (channels->receivers[i].fd < 0)
            continue;
        setsockopt(channels->receivers[i].fd, SOL_SOCKET, SO_LINGER, &none, sizeof(none));
        close_fd(&channels->receivers[i].fd);
        close_fd(&channels->senders[i].fd);
    }
}
