/* The supervisor's side of --allow-host, -p and --net nat: it holds their descriptors, and starts
 * the gateway (net/listeners.h) in a second jail. For --allow-host alone that waits for the first
 * connection, so a run that makes none pays nothing. */
#pragma once

#include <poll.h>

#include "core/jail/jail.h"
#include "policy/policy.h"
#include "supervise/passt.h"

struct gateway {
    const struct policy *policy;
    char *program;     /* NULL if the run needs no gateway */
    int control;       /* ours */
    int passed_fds[2]; /* its own ends of `control` and the forwarding socket, until it starts */
    int proxy;         /* the listener, until then */
    struct passt passt;
    struct jail jail;
    bool started;
};

/* Takes the host's ports, starts passt, and sets the plan's `forward_socket`. `own_ports`: see
 * struct engine.
 */
int gateway_prepare(struct gateway *gateway, const struct policy *policy, bool own_ports,
                    struct jail_plan *plan, struct error *error);

/* Once the command runs. It takes over the handles that it needs. */
int gateway_open(struct gateway *gateway, int handles[HANDLE_COUNT], struct error *error);

/* What to wait for: a first client, and once it has started, notes on `control`. */
struct pollfd gateway_watch(const struct gateway *gateway);

int gateway_start(struct gateway *gateway, struct error *error);

/* The error for `control` ending while the sandbox runs. */
int gateway_lost(struct gateway *gateway, struct error *error);

/* Asks it to finish. Returns what to wait on for its last notes and its end, if it runs. */
struct pollfd gateway_dismiss(const struct gateway *gateway);

void gateway_close(struct gateway *gateway);
