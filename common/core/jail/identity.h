/* Who the program is, inside its user namespace and on the host.
 *
 * An ordinary user's program runs as that user. Root's program runs as a host id that owns nothing,
 * and sees its grants through id-mapped mounts (see sources.h). */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/subordinate.h"

struct identity {
    char *user;
    char *account_home; /* the caller's, or NULL */
    uid_t uid;
    gid_t gid;
    uint64_t capabilities;

    uid_t host_uid;
    gid_t host_gid;
    bool from_root;

    /* For root: the subordinate ids reserved for the sandbox (id-block.h). There may be none. */
    uid_t subid_start;
    unsigned subid_count;

    gid_t device_group; /* for root: a host group to keep, which opens a device; or 0 */

    bool many_ids; /* the program may switch to ids other than its own */

    enum {
        MAP_AS_NEEDED,
        MAP_BLOCK, /* for root: also all subordinate ids, to own an image's files */
        MAP_SAME,  /* for a container: each of the caller's ids, as itself */
    } map;
};

int identity_choose(struct identity *identity, bool root_inside, struct error *error);
void identity_free(struct identity *identity);

/* In place of identity_choose(): the program has `uid` and `gid` both inside and on the host. */
void identity_of_container(struct identity *identity, uid_t uid, gid_t gid, bool root_inside);

/* Whether root's program runs as the first of a whole block of subordinate ids. */
static inline bool identity_has_block(const struct identity *identity)
{
    return identity->subid_count == ID_BLOCK && identity->host_uid == identity->subid_start;
}

/* An id map from `owner` to `first`, and from the other low ids to the subordinate ids. */
char *identity_block_map(const struct identity *identity, unsigned owner, unsigned first);

/* Whether the program has root's uid on the host, so that root-only files must be masked. */
static inline bool identity_keeps_root(const struct identity *identity)
{
    return identity->from_root && identity->host_uid == 0;
}

/* Call before the clone: a group that the new namespace does not map can only be inherited. */
int identity_choose_groups(const struct identity *identity, struct error *error);

/* Writes the id maps of the user namespace of `child`. Clears `many_ids` if ids are too few. */
int identity_map(struct identity *identity, pid_t child, struct error *error);

/* In the child: takes the program's ids, and keeps every capability. */
int identity_assume(const struct identity *identity, struct error *error);

/* In the child of a sandbox that keeps root's uid: switch to an unprivileged subordinate id with no
 * capabilities over files, and back. The first fails if there is no subordinate id. */
int identity_act_as_nobody(const struct identity *identity);
int identity_act_as_self(const struct identity *identity);
