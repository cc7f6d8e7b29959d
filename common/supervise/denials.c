#include "supervise/denials.h"

#include <stdlib.h>
#include <sys/param.h>

const char *denial_kind_name(enum denial_kind kind)
{
    static const char *const names[] = {[DENIAL_HOST] = "host",
                                        [DENIAL_READ] = "read",
                                        [DENIAL_WRITE] = "write",
                                        [DENIAL_CALL] = "syscall",
                                        [DENIAL_LIMIT] = "limit"};

    return names[kind];
}

static void denial_free(struct denial *denial)
{
    free(denial->target);
    free(denial->grant);
}

static void keep_major(struct denials *denials)
{
    size_t kept = 0;

    for (size_t i = 0; i < denials->count; i++)
        if (denials->items[i].minor)
            denial_free(&denials->items[i]);
        else
            denials->items[kept++] = denials->items[i];
    denials->count = kept;
}

void denials_add(struct denials *denials, struct denial denial)
{
    for (struct denial *old = denials->items; old < denials->items + denials->count; old++)
        if (old->kind == denial.kind && streq(old->target, denial.target) &&
            old->why == denial.why) {
            /* Asking about a file and then opening it is one attempt. */
            old->count = old->minor == denial.minor ? old->count + 1 : old->minor ? 1 : old->count;
            old->minor = old->minor && denial.minor;
            denial_free(&denial);
            return;
        }
    if (denials->count >= MOST_DENIALS && !denial.minor)
        keep_major(denials);
    if (denials->count >= MOST_DENIALS && denial.kind != DENIAL_LIMIT) {
        denials->truncated = denials->truncated || !denial.minor;
        denial_free(&denial);
        return;
    }
    denial.count = 1;
    denials->items = xrealloc(denials->items, denials->count + 1, sizeof(denial));
    denials->items[denials->count++] = denial;
}

struct denial denial_of_limit(const char *option, uint64_t value, char *(*format)(uint64_t))
{
    AUTO_FREE char *reached = format(value);
    AUTO_FREE char *doubled = format(2 * MIN(value, INT64_MAX / 2));

    return (struct denial){DENIAL_LIMIT, xasprintf("%s %s", option, reached),
                           .grant = xasprintf("%s %s", option, doubled)};
}

void denials_settle(struct denials *denials, bool failed)
{
    bool has_major = false;

    for (size_t i = 0; i < denials->count; i++)
        has_major = has_major || !denials->items[i].minor;
    if (has_major || !failed)
        keep_major(denials);
}
