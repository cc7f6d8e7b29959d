/* A file that sbx-cp writes, replaced atomically where possible. These return -1 with errno. */
#pragma once

#include "base/atomic-file.h"

struct draft {
    struct atomic_file file; /* `file.fd` is to be written from its start */
    const char *target;      /* a name in its folder; not owned */
    bool may_overwrite;
    bool is_in_place; /* `file.fd` is the target itself */
};

#define DRAFT_NONE ((struct draft){.file.fd = -1})

/* With `may_overwrite`, a file that cannot be replaced, such as one that is granted by itself, is
 * written in place. Even then it is not emptied first, since it may be the source too. */
int draft_open(struct draft *draft, int folder, const char *target, bool may_overwrite);
int draft_commit(struct draft *draft);
void draft_discard(struct draft *draft);

/* Copies from one descriptor to the other until the end of the input. */
int copy_until_end(int from, int to);
