/* --detach: the runner goes on in a child, and its parent returns once the sandbox is ready. */
#pragma once

#include "base/strings.h"
#include "policy/policy.h"

struct detachment {
    int parent;               /* a pipe to it, until then; or -1 */
    struct strings inherited; /* the numbers of the caller's descriptors */
};

/* Returns -1 in the child, whose input and output are /dev/null, and else the exit status. */
int detach_begin(struct detachment *detachment);

/* In place of /dev/null, an input that never ends. */
void detach_hold_input(void);

/* Lets go of all that is the caller's, but for descriptor `kept`. */
void detach_finish(struct detachment *detachment, const char *id, int kept);
