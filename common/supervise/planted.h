/* Finding the autorun files that have appeared in --rw folders, and setting them aside.
 *
 * The sandbox may be running meanwhile, so each rename is made in a folder that was reached
 * without following a link. The writer of a file is unknown, so a file that the host wrote is
 * set aside too. */
#pragma once

#include "protect/search.h"

#define HELD_SUFFIX ".sbx-held"

struct planted_check {
    struct view *view;
    bool has_subordinate_ids;
    int log; /* gets the old and the new path of each file, each ending in NUL */

    /* Without `at_once`, a check acts only on files that the previous check saw too. That leaves a
     * program the time to finish writing. */
    bool at_once;
    struct strings seen_before, seen;

    int *folders; /* for each search, by which to find its folder if that moves; or NULL */

    /* The state of the current check. */
    const struct search *search;
    struct strings linked;  /* folders among dependencies to which a link leads from elsewhere */
    const char *linked_top; /* the one that is being scanned, or NULL */
    bool has_acted, needs_owner;
    int result;
    struct error error;
};

/* Sets `folders`. */
void planted_hold_folders(struct planted_check *check);

/* Runs one check. Even after a failure it sets aside all that it can. */
int planted_check_run(struct planted_check *check, struct error *error);

/* planted-file.c. `at` is the descriptor of `folder`, an absolute path. */

/* Whether the sandbox could have written that entry. */
bool planted_is_new(const struct planted_check *check, int at, const char *folder,
                    const char *name);

/* Whether a host path is or lies in a writable grant. */
bool planted_is_in_writable(const struct view *view, const char *host);

/* Returns whether the entry has been renamed. */
bool planted_set_aside(struct planted_check *check, int at, const char *folder, const char *name);

/* Sets aside the relative `path`, or else a link on the way, which could supply it. */
void planted_check_path(struct planted_check *check, int at, const char *folder, const char *path);

/* Records errno as a failure for `path`, unless it is ENOENT. */
void planted_fail(struct planted_check *check, const char *path);

/* planted-git.c: these leave a new repository that works, but runs nothing. The first is for a
 * .git of any type, and the second for the folder that holds HEAD. */
void planted_check_git_entry(struct planted_check *check, int at, const char *folder,
                             const char *name);
void planted_check_git_folder(struct planted_check *check, int at, const char *folder);
