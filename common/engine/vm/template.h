/* Templates: machines saved just before they are given work, kept in the cache's folder vm/.
 *
 *   KEY        the guest's memory, with holes, and then the monitor's state
 *   KEY.seal   the inode, size and times that KEY had when it was whole. Any later change to
 *              KEY breaks the seal. The seal's own time says when KEY was last used.
 *
 * The key covers all that a template depends on, this format's version included, so there is
 * nothing to migrate: a template that is no longer asked for ages out. Only a runner writes
 * here, never a monitor. A run holds a shared lock on its template, which spares it from
 * eviction; making one takes the lock of the folder. */
#pragma once

#include "engine/vm/parts.h"

enum { SEAL_SIZE = 128 };

enum template_use { TEMPLATE_NONE, TEMPLATE_MADE, TEMPLATE_REUSED };

struct template
{
    enum template_use use;
    char *path; /* without links */
    char seal[SEAL_SIZE];
    int fd;
};

/* Finds the template for these parts, or makes it. Where the cache cannot be used, that leaves
 * TEMPLATE_NONE and the reason in `error`. Fails if the machine cannot boot. */
int template_get(struct template *template, const struct parts *parts, struct error *error);

/* Whether `fd` is that template, unchanged. */
bool template_matches(const struct template *template, int fd);

/* Has the next run make it again. */
void template_discard(const struct template *template);
