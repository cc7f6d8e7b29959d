/* Notes: how a confined process tells the supervisor what the sandbox was denied. */
#pragma once

#include <limits.h>

enum note_kind {
    /* From the proxy. The text is HOST:PORT. */
    NOTE_HOST,
    NOTE_PRIVATE,     /* and then a space, and the ADDRESS:PORT that it resolves to */
    NOTE_SERVER_NAME, /* the name is from TLS */

    /* From --explain. */
    NOTE_CONNECT,  /* ADDRESS:PORT */
    NOTE_LOOPBACK, /* the same */
    NOTE_LOOKUP,   /* a name */
    NOTE_PROBE,    /* a path that was only asked about */
    NOTE_READ,     /* a path */
    NOTE_WRITE,    /* a path */
    NOTE_CALL,     /* the number of a system call, a space, and the errno */
    NOTE_DISK,     /* nothing */
    NOTE_TASKS,    /* nothing */
    NOTE_BLIND,    /* nothing: no more calls will be seen */
};

struct note {
    unsigned char kind;
    char text[PATH_MAX];
};

/* Waits for room. A text that is too long is left unsaid. */
void note_send(int socket, enum note_kind kind, const char *text);

/* Does not wait. Returns 1 with a note, whose text is hostile; 0 if none has come; or -1 at the
 * end. */
int note_receive(int socket, struct note *note);
