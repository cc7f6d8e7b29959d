/* The socket on which a supervisor serves other tools: for errands, and to pause.
 *
 * A caller starts with CALL_HELLO and a descriptor of its PID namespace, which must be the
 * supervisor's: a sandbox that has been granted some state folder cannot show that. Each call but
 * CALL_ERRAND is answered. When the sandbox ends, every caller gets one more answer. */
#pragma once

#include "state/record.h"
#include "supervise/outcome.h"

/* A supervisor may be older than the tool that calls it. */
enum { CONTROL_VERSION = 1 };

enum call_type {
    CALL_HELLO,
    CALL_ERRAND, /* with the socket of jail/errand.h. Until the caller leaves, nothing is idle */
    CALL_PAUSE,
    CALL_RESUME,
    CALL_ASK, /* whether a limit has been reached */
};

struct call {
    int version;
    enum call_type type;
};

struct answer {
    int version;
    char id[SANDBOX_ID_LENGTH + 1];
    char name[72]; /* or "" */
    char image[72];
    enum tier tier;
    bool takes_errands, lax_terminal, paused;
    struct enforced enforced;

    bool is_ending;       /* or has ended */
    enum verdict verdict; /* if so */
    char refusal[256];    /* of this call, or "" */
};

/* control-client.c. `word` is as for sandboxes_find(). Returns the connection, after the hello. */
int control_connect(const char *word, struct answer *answer, struct error *error);

/* `fd` may be -1, and `answer` NULL. */
int control_call(int connection, enum call_type type, int fd, struct answer *answer,
                 struct error *error);
