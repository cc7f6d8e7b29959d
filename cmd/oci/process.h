/* Making a process what a config's "process" says, for the first one and for exec alike. */
#pragma once

#include "cmd/oci/config.h"
#include "core/seccomp/filter.h"

/* What needs the rights of the caller: the OOM score, and hard limits that go up. */
int process_prepare(const struct oci_process *process, pid_t pid, struct error *error);

/* In the process or its parent, while the host's /proc and /sys are there. */
int process_request_labels(const struct oci_process *process, struct error *error);

/* Closes all but the standard streams, `preserved` after them, and those two. */
void process_close_fds(unsigned preserved, int one, int other);

/* Files need an owner that the user namespace has: becomes its root, or else the process's user,
 * with all capabilities. */
int process_take_inner_ids(const struct oci_process *process, struct error *error);

/* In the container's root: takes the limits, the ids, the folder and the capabilities. If there is
 * a filter to load without no_new_privs, CAP_SYS_ADMIN stays until the exec takes it away.
 * Returns the path of the program. */
char *process_assume(struct oci_process *process, bool has_filter, struct error *error);

/* Two parts of that. */
int process_set_limits(const struct oci_process *process, struct error *error);
int process_set_groups(const struct oci_process *process, struct error *error);

/* Returns only if it fails. `filter` may be empty. */
int process_execute(const struct oci_process *process, const char *path,
                    const struct sock_fprog *filter, struct error *error);

/* Unblocks all, and ignores none. */
void process_reset_signals(void);
