/* Byte streams that share a link, so that one slow reader holds up nothing else.
 *
 * A channel has a flow each way. Its sender sends DATA, at most WINDOW bytes more than the receiver
 * has ACKed, and last an EOF. The receiver's last frame is a SHUT: after the EOF, or early if its
 * reader has left. When all four have passed, the number is free again.
 *
 * Input is peeked, as in supervise/input.h: the host copies it without consuming it, the
 * guest ACKs what the program has read, and only that is consumed. The supervisor may need to take
 * back the bytes that it peeked, so the host holds the turn on the pipe (base/turn.h) until all is
 * ACKed. If the supervisor waits for the turn, the host sends a RECALL. A guest that still has
 * unread bytes then empties its pipe, ACKs what was read, and sends a RETURN for the rest.
 *
 * A job that an exec session's command has left in the background keeps its output open. In place
 * of the EOF the guest then sends a BACKGROUND. The command's own output is complete there, and the
 * flow goes on. */
#pragma once

#include "base/clock.h"
#include "engine/guest/wire/link.h"

enum { WINDOW = 2 * FRAME_MAX };

struct sender {
    int fd; /* -1 after the EOF */
    bool awaits_shut;
    bool peeks;
    size_t unacked;
    uint64_t moved;
    uint64_t last;      /* set by channels_wind_up(): the flow ends when `moved` gets there */
    bool is_background; /* BACKGROUND has been sent */

    bool takes_turns; /* it peeks at a pipe, which needs the turn */
    usec_t peeked_at;
    usec_t next_poll; /* when to check again who wants or has the turn; or 0 */
};

struct receiver {
    int fd; /* -1 after the SHUT */
    bool awaits_eof;
    bool is_peeked; /* `fd` is a pipe, and its owner calls channels_ack_reads() on SIGIO */
    struct queue pending;
    bool is_recalled;
    size_t unread; /* of peeked input: written, but not known to be read */
    uint64_t moved;
    bool is_background; /* BACKGROUND has come */
    size_t owed;        /* how much of `pending` came before it */
};

struct channels {
    struct link *link;
    unsigned count; /* above the highest number ever used */
    struct sender senders[CHANNEL_COUNT];
    struct receiver receivers[CHANNEL_COUNT];
    int scratch[2];      /* a pipe for peeking at other pipes with tee() */
    bool has_background; /* for an exec session: stdout, stderr and the terminal may outlive it */
};

enum { CHANNEL_EVENTS = 2 * CHANNEL_COUNT };

void channels_init(struct channels *channels, struct link *link);

/* These take over a non-blocking descriptor. */
void channel_send(struct channels *channels, unsigned number, int fd, bool peeks);
void channel_receive(struct channels *channels, unsigned number, int fd, bool is_peeked);

/* Both at once, for a socket or a terminal. Returns -1 with errno, having closed `fd`. */
int channel_join(struct channels *channels, unsigned number, int fd);

bool channel_is_free(const struct channels *channels, unsigned number);

/* Acts on a DATA, ACK, EOF, SHUT, RECALL, RETURN or BACKGROUND. Returns false on a protocol
 * violation. */
bool channels_take(struct channels *channels, const struct frame *frame);

/* Fills in what to wait for, and returns how many entries. Some have a negative `fd`. */
size_t channels_watch(const struct channels *channels, struct pollfd events[CHANNEL_EVENTS]);
void channels_step(struct channels *channels, const struct pollfd *events, size_t count);

/* ACKs peeked input that the program has read completely. Returns how many bytes are unread. */
size_t channels_ack_reads(struct channels *channels);

/* For the host, before each wait: sends a RECALL for peeked input that the supervisor wants back.
 * Returns when to call it again at the latest. */
usec_t channels_recall_peeked(struct channels *channels);

/* For the guest: gives back the peeked input that has been recalled. */
void channels_return_peeked(struct channels *channels);

/* Call at each step after the program has ended. Ends the receivers, and each sender that has no
 * more data or has sent all that its pipe held at the first call. */
void channels_wind_up(struct channels *channels);

/* Call when the peer has gone: acts as if it had sent an EOF on every channel. */
void channels_abandon(struct channels *channels);

/* Whether all that the peer had to send has come and been delivered, or has lost its reader.
 * What follows a BACKGROUND does not count. */
bool channels_delivered(const struct channels *channels);

/* The same, for the streams and the terminal alone. */
bool channels_streams_delivered(const struct channels *channels);

/* Whether a flow that has had a BACKGROUND is still open. */
bool channels_receive_background(const struct channels *channels);

/* Drops the sockets that still have something to deliver. A TCP peer gets a reset, so that it does
 * not take truncated data for complete. */
void channels_reset_sockets(struct channels *channels);
