/* The uid_map and gid_map of a user namespace; see user_namespaces(7). These return -1 or NULL with
 * errno. A `process` of 0 is the caller. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum id_kind { USER_IDS, GROUP_IDS };

/* One line of a map. */
struct id_range {
    unsigned long inside, outside, count;
};

/* The text of the caller's own map. */
char *id_map_read(enum id_kind kind);

/* Parses the line at `*map` and moves past it. Returns false at the end. */
bool id_map_next(const char **map, struct id_range *range);

/* A map for a child namespace that maps each id of the caller's namespace to itself. */
char *id_map_same(enum id_kind kind);

/* Fails if `map` is NULL, so that a failure to make the map needs no separate check. */
int id_map_write(pid_t process, enum id_kind kind, const char *map);

/* An unprivileged writer must do this before it writes the gid_map. */
int id_map_deny_setgroups(pid_t process);

/* Maps one user and one group, which needs no privilege if they are the writer's own. */
int id_map_single(pid_t process, uid_t uid, uid_t outside_uid, gid_t gid, gid_t outside_gid);
