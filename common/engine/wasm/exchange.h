/* What passes between the programs of --serve.
 *
 *   client --HTTP--> frontend --a channel each--> workers    one request at a time
 *                       |                            | fork
 *                       +---------- link --------- engine    loads the module, and never runs it
 *
 *   wasm-front WORKERS TIMEOUT MAX-BODY MAX-OUTPUT
 *
 * The frontend has its own jail. On the link the engine sends it the channel to each new worker,
 * with one byte, and it sends back lines for standard error. A channel is a stream of requests and
 * their replies. The frontend trusts nothing that comes from the module's jail.
 *
 * To stop, the engine shuts its side of the link. The frontend then takes no more requests, and
 * shuts its own side when it has answered the rest. */
#pragma once

#include <stdint.h>

enum { FRONTEND_FD_STATUS = 3, FRONTEND_FD_LISTENER, FRONTEND_FD_LINK };

enum { MOST_WORKERS = 256, LONGEST_REASON = 512, LONGEST_LINE = 1024 };
#define LARGEST_MESSAGE (UINT64_C(1) << 30)

/* Followed by the arguments and then the variables (NAME=VALUE), each ending in NUL;
 * then the body. */
struct request_header {
    uint64_t argument_count, texts_size, body_size;
};

enum reply_kind {
    REPLY_OUTPUT,      /* all that the module wrote */
    REPLY_LAST_OUTPUT, /* the same, from a worker that now ends */
    REPLY_FAILURE,     /* the reason, in words; this worker ends too */
};

struct reply_header {
    uint64_t kind, size;
};
