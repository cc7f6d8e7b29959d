/* The standard streams of a container's process. */
#pragma once

#include "cmd/oci/config.h"

/* In the container's process: starts a session. If the config wants a terminal, opens one in the
 * devpts of `root` (the host's for -1), makes it the streams, and sends the master on `channel`. */
int console_start(const struct oci_process *process, int root, int channel, struct error *error);

/* Binds that terminal to /dev/console. */
int console_show(int root, struct error *error);

/* Lets any user in the container reopen the streams that are pipes, as through /dev/stdout. */
void console_share_pipes(void);

/* Sends the master to the listener at --console-socket. */
int console_hand_over(const char *path, int master, struct error *error);
