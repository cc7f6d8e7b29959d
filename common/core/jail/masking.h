/* Masking: the protection that a read-only bind does not give by itself.
 *
 * A socket in it can still be connected to, unless Landlock or the engine forbids that. And a
 * program that keeps root's uid can read root's files in it. An overlay prevents both: a socket
 * seen through it is another inode, and every access is checked again with the credentials of the
 * process that mounted it. */
#pragma once

#include "core/jail/identity.h"
#include "core/view/view.h"

struct masking {
    const struct view *view;
    const struct identity *identity;
    bool nests, engine_stops_sockets; /* see struct engine */
    bool landlock_stops_sockets;
    bool sockets_closed; /* starts true; cleared when a folder could not be masked */
};

/* May replace the detached `*tree` of a bind with an overlay of it. Returns 1 if root's
 * files in it still need masking_cover(), 0 if not, and -1 with errno. */
int masking_apply(struct masking *masking, const struct node *node, int *tree);

/* Covers, one by one, the files in a mounted node that an unprivileged id may not read. */
int masking_cover(const struct masking *masking, const struct node *node, int tree);
