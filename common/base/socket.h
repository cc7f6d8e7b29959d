/* Messages that carry descriptors, over a Unix socket. These return -1 and leave errno set. */
#pragma once

#include <sys/types.h>

enum { MOST_PASSED_FDS = 40 };

/* `fds` holds `count` descriptors to pass along. A peer that has gone raises no signal. */
int socket_send(int socket, const void *data, size_t length, const int *fds, size_t count);

/* Returns the length of the message, which is 0 at the end. Fills all `count` of `fds`, with -1
 * for those that did not come. */
ssize_t socket_receive(int socket, void *data, size_t room, int *fds, size_t count);

/* A connected pair of SOCK_SEQPACKET sockets. */
int socket_pair(int *one, int *other);

/* Connect to, or listen on, a socket of `type` within `folder`, even if its full path is too long
 * for sun_path. Only the owner can connect to a new socket. */
int socket_connect_at(int folder, const char *path, int type);
int socket_listen_at(int folder, const char *name, int type);
