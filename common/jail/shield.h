/* Shields: what a read-only bind does not do by itself.
 *
 * A socket in it can still be connected to, unless Landlock forbids that. And a program that
 * keeps root's uid can read root's files in it. An overlay ends both: a socket seen through
 * one is another inode, and every access is checked again with the rights of its maker. */
#pragma once

#include "jail/identity.h"
#include "view/view.h"

struct shield {
    const struct view *view;
    const struct identity *identity;
    bool nests; /* see struct engine */
    bool landlock_stops_sockets;
    bool sockets_closed; /* starts true; cleared when a folder could not be shielded */
};

/* May replace the detached `*tree` of a bind with an overlay of it. Returns 1 if root's
 * files in it still need shield_cover(), 0 if not, and -1 with errno. */
int shield_apply(struct shield *shield, const struct node *node, int *tree);

/* Covers, one by one, the files in a mounted node that a stranger may not read. */
int shield_cover(const struct shield *shield, const struct node *node, int tree);
