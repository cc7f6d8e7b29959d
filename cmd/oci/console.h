/* The standard streams of a container's process. */
#pragma once

#include "cmd/oci/config.h"

/* In the process: starts a session. If the config wants a terminal, makes one in the devpts of
 * `root`, or with -1 in the host's, takes it for the streams, and sends the master on the channel.
 */
int console_start(const struct oci_process *process, int root, int channel, struct error *error);

/* Shows that terminal as /dev/console. */
int console_show(int root, struct error *error);

/* Lets any user of the container open its pipes again, as /dev/stdout. */
void console_share_pipes(void);

/* Hands the master to whoever listens at --console-socket. */
int console_hand_over(const char *path, int master, struct error *error);
