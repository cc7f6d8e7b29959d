/* What a sandbox uses, read from /proc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/clock.h"

/* The CPU time of every process in the procfs open at `proc`, and of the children
 * that they have waited for. */
usec_t proc_cpu_time(int proc);

/* In clock ticks since the boot. */
bool process_start_time(pid_t pid, uint64_t *ticks);

struct usage {
    bool known;   /* false if /proc does not show the supervisor; the rest is then zero */
    bool stopped; /* the supervisor or the program is stopped by a signal */
    usec_t cpu;
    uint64_t memory; /* resident bytes, summed over the processes */
    uint64_t processes;
};

struct process_tree;

/* Reads /proc once, for any number of sandboxes. Without /proc the tree is empty. */
struct process_tree *process_tree_read(void);

/* For AUTO(process_tree_free). */
void process_tree_free(struct process_tree **tree);

/* What runs beneath the init of `supervisor`. */
struct usage process_tree_usage(const struct process_tree *tree, pid_t supervisor);

/* The same for a container, whose first process is the program itself. */
struct usage process_tree_container_usage(const struct process_tree *tree, pid_t first);
