/* Notes: how a confined process tells the supervisor what the sandbox was denied. */
#pragma once

#include <limits.h>

enum denial_event_kind {
    /* From the proxy. The text is HOST:PORT. */
    DENIED_HOST,
    DENIED_PRIVATE,     /* and then a space, and the ADDRESS:PORT that it resolves to */
    DENIED_SERVER_NAME, /* the name is from TLS */

    /* From --explain. */
    DENIED_CONNECT,  /* ADDRESS:PORT */
    DENIED_LOOPBACK, /* the same */
    DENIED_LOOKUP,   /* a name */
    DENIED_PROBE,    /* a path that was only asked about */
    DENIED_READ,     /* a path */
    DENIED_WRITE,    /* a path */
    DENIED_CALL,     /* the number of a system call, a space, and the errno */
    DENIED_DISK,     /* nothing */
    DENIED_TASKS,    /* nothing */
    DENIED_UNTRACED, /* nothing: no more calls will be seen */
};

struct denial_event {
    unsigned char kind;
    char text[PATH_MAX];
};

/* Waits for room. A text that is too long is left unsaid. */
void denial_event_send(int socket, enum denial_event_kind kind, const char *text);

/* Does not wait. Returns 1 with a note, whose text is hostile; 0 if none has come; or -1 at the
 * end. */
int denial_event_receive(int socket, struct denial_event *event);
