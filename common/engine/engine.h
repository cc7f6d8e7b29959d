/* An engine runs the command inside the jail. Code outside an engine's folder reaches it
 * only through this table, and never asks which tier is running. */
#pragma once

#include "base/json-write.h"
#include "core/jail/jail.h"
#include "policy/policy.h"

enum verdict {
    VERDICT_EXITED,
    VERDICT_SIGNALED,
    VERDICT_KILLED,
    VERDICT_TIMEOUT,
    VERDICT_CPU_TIME,
    VERDICT_FUEL,
    VERDICT_IDLE,
    VERDICT_MEMORY,
    VERDICT_OUTPUT,
    VERDICT_DISK,
    VERDICT_TRAP,
    VERDICT_ERROR,
};

/* How the command ended. */
struct ending {
    enum verdict verdict;
    int exit_code; /* for VERDICT_EXITED */
    int signal;    /* that ended it, or 0 */
};

/* A program that takes the engine's clients. It runs beside the jail, in one of its own with no
 * network, and the run fails if it ends. On descriptor 3 it sends a NUL once the sandbox is ready
 * for clients, or else the text of its failure. */
struct frontend {
    char *program;        /* on the host; NULL for no front */
    const char *title;    /* for messages */
    struct launch launch; /* lent[0] is left free; the supervisor takes over the others */
    void (*on_ready)(void);
};

/* The jail of an engine that keeps the command in a machine or runtime of its own, and applies the
 * policy there. */
struct outer_jail {
    struct policy policy; /* for the jail; it starts as a copy. A limit may be not `given` */
    struct view view;     /* what the jail shows; it starts empty */
    struct identity *identity;
    const char *state_folder;

    /* The limits that the engine holds the command to, or 0 where that is the jail's job. */
    uint64_t memory, cpus, pids, timeout, max_output;
    bool prefers_cgroup; /* one is worth some trouble, even for limits that are not `given` */

    struct frontend frontend;
    struct strings warnings; /* for the supervisor to print, unless the engine fails */
};

struct engine {
    enum tier tier;

    enum { IMAGES_NATIVE, IMAGES_WASM, IMAGES_NONE } images; /* that it runs */

    /* Whether the current folder and the toolchains show without a grant. */
    bool implicit_grants;

    /* It mounts, in namespaces of its own within the jail. The kernel allows that only without
     * Landlock, and mounts a /proc only where the jail's has no masks. */
    bool nests;

    /* Its program is the command, so the jail sees the command's own system calls. */
    bool transparent;

    /* The command's ports are not the jail's, even with --net host. */
    bool own_ports;

    bool takes_exec_sessions; /* see core/jail/exec-session.h */
    bool lax_terminal;        /* see struct jail_terminal */

    /* Its system call filter, for each enum filter_guard. */
    const struct sock_fprog *filters;

    /* Sets the path and the arguments to execute. `launch` holds the command's environment. */
    int (*prepare)(const struct policy *policy, const struct view *view, struct launch *launch,
                   struct error *error);

    /* Next, if the jail is not the command's own. May be NULL. */
    int (*plan_outer_jail)(const struct policy *policy, const struct view *view,
                           struct launch *launch, struct outer_jail *outer_jail,
                           struct error *error);

    /* What the result from init says about the command. VERDICT_ERROR comes with `error`. */
    struct ending (*conclude)(int result, struct error *error);

    /* After the last process, however the run went. May be NULL. */
    void (*finish)(void);

    /* Adds the engine's own keys to the report. May be NULL. */
    void (*describe)(struct json_writer *json);
};

/* For a result that is a wait status. */
struct ending ending_of_status(int wait_status);
