/* A file that takes the place of another only when it is whole. These return -1 with errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct draft {
    int fd; /* to write to, from the start */

    int folder;         /* not owned, nor is the next */
    const char *target; /* a name in it */
    bool may_overwrite;
    enum { DRAFT_NAMELESS, DRAFT_NAMED, DRAFT_IN_PLACE } form;
    char name[32];
};

#define DRAFT_NONE                                                                                 \
    {                                                                                              \
        .fd = -1                                                                                   \
    }

/* With `may_overwrite`, a file that cannot be replaced, such as one that is granted by itself, is
 * written to. Even then it is not emptied first, since it may be the source too. */
int draft_open(struct draft *draft, int folder, const char *target, bool may_overwrite);
int draft_commit(struct draft *draft);
void draft_discard(struct draft *draft);

/* Copies to the end. */
int pour(int from, int to);
