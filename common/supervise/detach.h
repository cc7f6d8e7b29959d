/* --detach: the runner continues in a child, and its parent returns once the sandbox is ready. */
#pragma once

#include "base/strings.h"
#include "policy/policy.h"

struct detachment {
    int parent;               /* a pipe to the parent, until then; or -1 */
    struct strings inherited; /* the numbers of the caller's descriptors */
};

/* Returns -1 in the child, whose input and output are /dev/null, and else the exit status. */
int detach_begin(struct detachment *detachment);

/* Replaces /dev/null on standard input with a pipe that never reaches end-of-file. */
void detach_hold_input(void);

/* Closes all the caller's descriptors but `kept`, and sends the parent the sandbox's id. */
void detach_finish(struct detachment *detachment, const char *id, int kept);
