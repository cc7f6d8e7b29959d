/* --git-write: copying new objects from the quarantine folders (protect/git-write.c) to their
 * repositories. The sandbox changes branches in place, so git on the host needs the objects at
 * once.
 *
 * Nothing in a repository is replaced. A pack gets a new index, made by git in a sandbox: with a
 * forged one it could pass for the objects that the repository has, and a git gc would then drop
 * the real ones. */
#pragma once

#include "base/error.h"
#include "core/view/view.h"

struct quarantines {
    struct quarantine *items;
    size_t count;
};

/* Opens and locks the view's quarantine folders, so that they are found even if the host moves a
 * repository. One that cannot be opened makes quarantines_finish() fail. */
void quarantines_open(struct quarantines *quarantines, const struct view *view);

/* Copies objects as they appear, until `init`, a pidfd, has ended or `requests` hangs up. For each
 * byte from `requests` it copies all that there is, and then sends that byte to `answers`. */
void quarantines_serve(struct quarantines *quarantines, int init, int requests, int answers);

/* After the sandbox's last process: copies the rest, and removes the folders. It does the same for
 * those that a crash has left. After a failure the folder stays, for a later run to try again. */
int quarantines_finish(struct quarantines *quarantines, struct error *error);
