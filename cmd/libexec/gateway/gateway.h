/* The gateway: all that passes between a sandbox's private network and the host's. It runs in a
 * jail of its own, which has the host's network and no file of the user's. net/listeners.h says how
 * it is started. Each connection has a thread for each direction.
 *
 *   main.c     receives the listeners, accepts connections, and shuts down
 *   proxy.c    --allow-host: a client's request
 *   dial.c     whether and how a host is reached
 *   http.c     heads and bodies
 *   tls.c      the server name in a ClientHello
 *   publish.c  -p
 *   nat.c      --net nat: frames between the tap device and passt
 *   stream.c   moving bytes */
#pragma once

#include "base/clock.h"
#include "net/endpoint.h"
#include "net/upstream.h"

/* stream.c */

enum { STREAM_BUFFER = 64 << 10 };
#define UNTIL_END UINT64_MAX

/* A blocking socket, with a buffer of bytes that have been read and not yet used. */
struct stream {
    int fd;
    size_t start, end;
    char data[STREAM_BUFFER];
};

struct connection {
    struct stream inside, outside; /* toward the sandbox, and away from it */
    void *context;
};

/* Reads once more. Fails with EPIPE at the end, EMSGSIZE if it is full, or ETIMEDOUT. */
int stream_fill(struct stream *stream, usec_t deadline);

/* Passes on `count` bytes, or drops them if `to` is -1. An earlier end is a failure. */
int stream_copy(struct stream *from, int to, uint64_t count);

/* One direction of a connection. After a failure the other direction soon ends too. */
typedef int flow(struct stream *from, int to, void *context);

int flow_unchanged(struct stream *from, int to, void *context);

/* Runs both flows at once, and returns when both have ended. The caller must have called
 * delivery_begin(); this calls delivery_end() when `outward` ends. */
void connection_relay(struct connection *connection, flow *outward, flow *inward);

/* Counts the outward flows in progress, so that the gateway can wait for them before it exits. */
void delivery_begin(void);
void delivery_end(void);
void deliveries_await(usec_t deadline);

int thread_start(void *(*work)(void *), void *argument);

/* http.c */

enum { MOST_FIELDS = 256 };

struct head {
    char *text; /* the rest points into it */
    char *words[3];
    struct field {
        char *name, *value;
    } fields[MOST_FIELDS];
    size_t count;
};

/* Reads the head of a request or a response. Fails with EBADMSG, or as stream_fill() does. */
int head_read(struct stream *stream, struct head *head, usec_t deadline);
void head_free(struct head *head);

/* Sends `start`, the fields that are not hop-by-hop, and "Connection: close". */
int head_send(int to, const char *start, const struct head *head);

struct body {
    bool chunked;
    uint64_t length;
};

/* Returns -1 if two readers could disagree on where a request ends. */
int body_find(const struct head *head, struct body *body);
int body_copy(struct stream *from, int to, const struct body *body);

/* tls.c */

enum hello { HELLO_NOT_TLS, HELLO_PARTIAL, HELLO_BAD, HELLO_WHOLE };

/* Parses the first bytes that a client has sent. `name` is "" if there is no server name. */
enum hello hello_parse(const char *data, size_t length, char name[LONGEST_HOST + 1]);

/* dial.c */

struct settings {
    struct rules rules;
    struct upstreams upstreams;
};

extern struct settings settings;

/* An HTTP status, and one line of ASCII on why. */
struct refusal {
    int status;
    char text[1024];
};

/* Returns -1. */
int refuse(struct refusal *refusal, int status, const char *format, ...) PRINTF(3, 4);

/* If the rules allow `target`, returns a socket to it, or to `upstream` if that is not NULL. */
int dial(const struct endpoint *target, const struct upstream *upstream, struct refusal *refusal);

/* These serve one connection, whose `inside` or `outside` is open. */
void proxy_serve(struct connection *connection, uint16_t unused);
void publish_serve(struct connection *connection, uint16_t port);

/* nat.c */
int nat_start(int tap, int passt);
void nat_finish(usec_t deadline);

/* Whether a frame from the sandbox may go to passt. */
bool nat_allows(const unsigned char *frame, size_t length);
