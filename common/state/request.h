/* What sbx-kill asks of a supervisor. A request travels as one queued signal, through
 * a pidfd; a supervisor blocks that signal before it publishes its record. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/signalfd.h>

#include "base/error.h"

#define REQUEST_SIGNAL (SIGRTMAX - 1)

struct request {
    int signal;
    bool everyone; /* to every process of the sandbox, not to the program alone */
};

int request_send(int supervisor_pidfd, struct request request, struct error *error);

/* Whether a received signal is a well-formed request. */
bool request_decode(const struct signalfd_siginfo *received, struct request *request);
