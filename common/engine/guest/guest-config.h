/* Telling the guest about the run, and joining its streams to init's. */
#pragma once

#include "core/jail/service.h"
#include "engine/guest/wire/channel.h"
#include "policy/policy.h"

/* What the supervisor has settled for the guest. */
struct guest_config {
    const struct policy *policy;
    const struct view *view;
    struct sock_fprog filter; /* from --seccomp, or empty */

    /* The engine sets these afterwards. */
    bool shares_terminal; /* the guest uses the jail's terminal, and has none of its own */
    bool root_is_export;  /* its root is the cached export, and no folder of its own */

    /* Taken before the jail changes them. */
    struct rlimit limits[RLIM_NLIMITS];
    uint64_t ignored;
};

/* Fails if a text is too long for a frame. */
int guest_config_check(const struct launch *launch, char *folder, struct error *error);

/* In the supervisor, before it takes over its signals. */
int guest_config_prepare(struct guest_config *guest_config, const struct policy *policy,
                         const struct view *view, const struct launch *launch, struct error *error);

/* In init: queues the frames up to FRAME_START, and returns what that holds. */
int guest_config_send(const struct guest_config *guest_config, const struct service *service,
                      struct link *link, struct start *start, struct error *error);

/* In init, once the program runs: hands its standard streams over to `channels`. */
int guest_config_join_streams(const struct guest_config *guest_config, const struct start *start,
                              const struct service *service, struct channels *channels,
                              struct error *error);
