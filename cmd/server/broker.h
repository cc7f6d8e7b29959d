/* What sbx-mcp and sbx-api share: operations on sandboxes, for a client that is not trusted with
 * more than the server's own options allow. Each is done by running one of the command-line tools.
 *
 *   max-policy.c     the server's options, and what it offers
 *   integrity.c   refusing to start if a sandbox could change the server's policy or programs
 *   restrict.c      from a client's wishes to a policy beneath them
 *   operations.c  the table of operations and their arguments
 *   arguments.c   checking and reading those
 *   commands.c    run, run_code, exec
 *   sandboxes.c   create, list, inspect, pause, resume, destroy
 *   files.c       read, write, list; and logs
 *   child.c       a tool at work
 *   bytes.c       output as JSON strings
 *   mcp/ api/     the two protocols
 *
 * Every call has a thread of its own. */
#pragma once

#include <poll.h>

#include "base/json-write.h"
#include "tier/parse.h"

enum { LARGEST_REQUEST = 8 << 20, MOST_CALLS = 64 };

struct broker {
    union any_policy max_policy; /* first, for the runners' options */
    struct strings images;       /* that a client may choose */
    struct limit most_sandboxes, kept_output, total_memory, total_pids;
    uint64_t default_memory;   /* of one sandbox */
    int pool;                  /* see supervise/pool.h */
    struct strings toolchains; /* if clients could redirect PATH: those that it had at the start */

    char *label;       /* KEY=VALUE, which marks the sandboxes that clients have made */
    bool opens_others; /* the user's other sandboxes can be seen and used */
    bool is_parent;    /* its sandboxes end with it */
    int parent_pipe;   /* hangs up when the server ends */
};

#define SERVER_LABEL "sbx.server"

/* `error->number` tells a client what kind of failure it was. Any other is the operation's own. */
enum refusal {
    REFUSED_INVALID = -1,
    REFUSED_FORBIDDEN = -2,
    REFUSED_UNKNOWN = -3,
    REFUSED_CONFLICT = -4,
    REFUSED_BUSY = -5,
    REFUSED_TOO_LARGE = -6,
};

/* refusal.c: like fail(). */
int refuse_call(struct error *error, enum refusal kind, const char *format, ...) PRINTF(3, 4);

struct call {
    const struct broker *broker;
    const struct json *arguments; /* an object that arguments_check() has passed */
    struct pollfd cancel;         /* the client has given up when this has any event */

    struct json_writer *result; /* gets one object, if the operation succeeds */
    bool went_badly;            /* the command that it ran has failed */
};

/* max-policy.c */
extern const struct option_group broker_options;

/* Fills `broker`, which is the first member of the tool's settings, and readies the process for
 * threads. `output` is the default of --keep-output. Exits on misuse. */
void broker_start(struct broker *broker, char **argv, uint64_t output);

/* A signalfd for those that ask the server to end. */
int broker_watch_signals(struct error *error);

/* One object, with no secrets in it. */
void broker_describe(const struct broker *broker, struct json_writer *json);

/* integrity.c: these exit if a sandbox could replace a file, or the way to it. */
void broker_protect(const struct broker *broker, const char *path);
void broker_protect_max_policy(struct broker *broker, const struct command_line *line);
