/* The audit: what a policy exposes, judged from its planned view. It opens no socket, and reads
 * only the files that planning reads.
 *
 *   audit.c      plans the view, and runs the steps of steps.h
 *   findings.c   the list of findings
 *   exposure.c   whether and how the view exposes a host path
 *   secrets.c    credentials and sockets, at their usual places and by a search
 *   grants.c     writable places, wide grants and devices
 *   variables.c  secrets in the environment
 *   network.c    the network mode, allowed hosts and published ports
 *   settings.c   limits and the tier
 *   write.c      the text and the JSON document */
#pragma once

#include <stdio.h>

#include "core/view/view.h"
#include "tier/tier.h"

enum severity { SEVERITY_SERIOUS, SEVERITY_WARNING, SEVERITY_NOTE, SEVERITY_COUNT };

struct finding {
    enum severity severity;
    const char *kind; /* one of the words that sbx-check(1) lists */
    char *subject;    /* a host path, a variable's name or an option */
    char *message, *fix;
};

struct audit {
    const union any_policy *settings;
    const struct policy *policy;
    struct view view;
    struct strings homes; /* the caller's, without links */

    struct finding *findings; /* the worst first */
    size_t count;
};

/* Fails if the view cannot be planned, as when a granted path is missing. `policy_files` are the
 * paths that the policy was read from. */
int audit_run(struct audit *audit, const union any_policy *settings,
              const struct strings *policy_files, struct error *error);

size_t audit_count(const struct audit *audit, enum severity severity);

void audit_write(FILE *out, const struct audit *audit, bool json);
