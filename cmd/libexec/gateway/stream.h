/* Moving bytes between the two sides of a connection. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/clock.h"
#include "base/memory.h"

enum { STREAM_BUFFER = 64 << 10 };
#define UNTIL_END UINT64_MAX

/* A blocking socket, with a buffer of bytes that have been read and not yet used. One thread may
 * read while another sends. */
struct stream {
    int fd;
    const struct layer *layer; /* TLS, or NULL */
    void *state;               /* the layer's */
    _Atomic uint64_t *counter; /* of the bytes that are read from the socket; or NULL */
    size_t start, end;
    char data[STREAM_BUFFER];
};

struct layer {
    ssize_t (*receive)(struct stream *stream, char *data, size_t room, usec_t deadline);
    int (*send)(struct stream *stream, const void *data, size_t length);
    void (*end)(struct stream *stream); /* tells the peer that nothing is missing */
};

struct connection {
    struct stream inside, outside; /* toward the sandbox, and away from it */
    void *context;
};

/* As read(2) on the socket itself, but fails with ETIMEDOUT. */
ssize_t stream_read_socket(struct stream *stream, char *data, size_t room, usec_t deadline);

/* Reads once more. Fails with EPIPE at the end, EMSGSIZE if it is full, or ETIMEDOUT. */
int stream_fill(struct stream *stream, usec_t deadline);

/* Waits until the buffer has `count` bytes. */
int stream_await(struct stream *stream, size_t count, usec_t deadline);

int stream_send(struct stream *to, const void *data, size_t length);
int stream_print(struct stream *to, const char *format, ...) PRINTF(2, 3);

/* Passes on `count` bytes, or drops them if `to` is NULL. An earlier end is a failure. */
int stream_copy(struct stream *from, struct stream *to, uint64_t count);

/* Ends the sending, and drops the input for a moment. Otherwise a peer that is still sending would
 * get a reset, and lose what it was told last. */
void stream_linger(struct stream *stream);

/* Makes close() send a reset, so that the peer does not take the end for a proper one. */
void stream_abort(struct stream *stream);

/* One direction of a connection. Its end is passed on to `to`, unless it returns FLOW_LEAVE_OPEN.
 * After a failure the other direction soon ends too. */
typedef int flow(struct stream *from, struct stream *to, void *context);
enum { FLOW_LEAVE_OPEN = 1 };

int flow_unchanged(struct stream *from, struct stream *to, void *context);

/* Runs both flows at once, and returns when both have ended. The caller must have called
 * delivery_begin(); this calls delivery_end() when `outward` ends. */
void connection_relay(struct connection *connection, flow *outward, flow *inward);

/* Counts the outward flows in progress, so that the gateway can wait for them before it exits. */
void delivery_begin(void);
void delivery_end(void);
void deliveries_await(usec_t deadline);

int thread_start(void *(*work)(void *), void *argument);
