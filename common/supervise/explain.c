/* --explain: the last lines of a run. */
#include <stdlib.h>

#include "cli/message.h"
#include "supervise/advice.h"

enum { MOST_LINES = 12, MOST_TARGETS = 3 };

static const char *const verbs[] = {[DENIAL_HOST] = "denied reaching",
                                    [DENIAL_READ] = "denied reading",
                                    [DENIAL_WRITE] = "denied writing",
                                    [DENIAL_CALL] = "denied calling",
                                    [DENIAL_LIMIT] = "reached"};

char *denial_remedy(const struct denial *denial)
{
    if (!denial->grant)
        return xstrdup(denial->why);
    if (denial->replaces)
        return xasprintf("%s; use %s instead", denial->why, denial->grant);
    if (streq(denial->grant, GRANT_COW_CWD))
        return xstrdup("add --cow . or -w");
    if (after_prefix(denial->grant, "--tier "))
        return xasprintf("use %s, or a --seccomp profile", denial->grant);
    return xasprintf("%s %s", denial->kind == DENIAL_LIMIT ? "try" : "add", denial->grant);
}

/* Prints the line for denial `first`, and clears the remedies of all denials that it covers. */
static void say_group(const struct denials *denials, char **remedies, size_t first)
{
    const enum denial_kind kind = denials->items[first].kind;
    AUTO_FREE char *remedy = xstrdup(remedies[first]);
    AUTO_FREE char *list = xstrdup("");
    size_t count = 0;

    for (size_t i = first; i < denials->count; i++) {
        if (!remedies[i] || denials->items[i].kind != kind || !streq(remedies[i], remedy))
            continue;
        free(take_pointer(&remedies[i]));
        if (count++ < MOST_TARGETS) {
            AUTO_FREE char *before = list;

            list = xasprintf("%s%s%s", before, *before ? ", " : "", denials->items[i].target);
        }
    }
    if (count > MOST_TARGETS)
        say("%s %s and %zu more; %s", verbs[kind], list, count - MOST_TARGETS, remedy);
    else
        say("%s %s; %s", verbs[kind], list, remedy);
}

void denials_explain(const struct denials *denials, bool saw_calls)
{
    AUTO_FREE char **remedies = xcalloc(denials->count + 1, sizeof(*remedies));
    size_t lines = 0, unsaid = 0;

    for (size_t i = 0; i < denials->count; i++)
        remedies[i] = denial_remedy(&denials->items[i]);
    for (size_t i = 0; i < denials->count; i++) {
        if (remedies[i] && (lines++ < MOST_LINES || denials->items[i].kind == DENIAL_LIMIT))
            say_group(denials, remedies, i);
        unsaid += remedies[i] != NULL;
        free(remedies[i]);
    }
    if (unsaid)
        say("and %zu more; --report lists them", unsaid);
    if (!saw_calls)
        say("%sthis tier does not show paths and system calls",
            denials->count ? "" : "no host was denied and no limit reached; ");
    else if (denials->blind)
        say("some calls went unseen: the command uses ptrace or ended the tracer, or the host "
            "forbids it");
    else if (!denials->count)
        say("nothing was denied");
}
