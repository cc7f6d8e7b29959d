/* Denial events: how a confined process reports to the supervisor what the sandbox was denied. */
#pragma once

#include <limits.h>

enum denial_event_kind {
    /* From the gateway. The text is HOST:PORT. */
    DENIED_HOST,
    DENIED_PRIVATE,     /* and then a space, and the ADDRESS:PORT that it resolves to */
    DENIED_SERVER_NAME, /* the name is from TLS */
    DENIED_LOOKUP,      /* only a name; from --explain too */

    /* From --explain. */
    DENIED_CONNECT,  /* ADDRESS:PORT */
    DENIED_LOOPBACK, /* the same */
    DENIED_PROBE,    /* a path that was only tested, as by stat() */
    DENIED_READ,     /* a path */
    DENIED_WRITE,    /* a path */
    DENIED_RENAME,   /* the path of a mount point that was to be replaced or removed */
    DENIED_CALL,     /* the number of a system call, a space, and the errno */
    DENIED_DISK,     /* no text */
    DENIED_TASKS,    /* no text */
    DENIED_UNTRACED, /* no text; no more calls will be traced */
};

struct denial_event {
    unsigned char kind;
    char text[PATH_MAX];
};

/* Blocks until the socket has room. An event whose text is too long is not sent. */
void denial_event_send(int socket, enum denial_event_kind kind, const char *text);

/* Does not block. Returns 1 with an event, whose text is untrusted; 0 if there is none; or -1 at
 * the end of the stream. */
int denial_event_receive(int socket, struct denial_event *event);
