/* Noticing that the kernel has killed a member of a cgroup for lack of memory. */
#pragma once

#include "cgroup/group.h"

struct oom_watch {
    int counters; /* memory.events, or v1's memory.oom_control */
    bool unified;
    bool killed;

    /* On v1 the event comes before the kill, and also when an ancestor runs out. So it
     * only starts a timer, on which the count of kills is read a few more times. */
    int event, timer;
    int either; /* an epoll of the two */
    usec_t delay;
};

#define OOM_WATCH_NONE ((struct oom_watch){.counters = -1, .event = -1, .timer = -1, .either = -1})

/* Without `promptly`, there may be nothing to poll. Needs oom_close() even after a failure. */
int oom_open(struct oom_watch *watch, const struct group *group, bool promptly,
             struct error *error);
void oom_close(struct oom_watch *watch);

/* As cgroup_oom_fd() and cgroup_out_of_memory(). */
int oom_fd(const struct oom_watch *watch, short *events);
bool oom_happened(struct oom_watch *watch);
