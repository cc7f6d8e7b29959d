#include "base/nearest.h"

#include <ctype.h>
#include <stdint.h>
#include <sys/param.h>

enum { LONGEST = 32, SHORTEST_PART = 3 };

static bool alike(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* How many insertions, deletions, changes and swaps of neighbours turn `a` into `b`. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t rows = strnlen(a, LONGEST), columns = strnlen(b, LONGEST);
    size_t cost[LONGEST + 1][LONGEST + 1];

    for (size_t i = 0; i <= rows; i++)
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;

            if (i > 0 && j > 0) {
                best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = MIN(best, cost[i - 1][j - 1] + !alike(a[i - 1], b[j - 1]));
            }
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    return cost[rows][columns];
}

/* Lower is nearer, and SIZE_MAX is unrelated. A typo ranks before a substring match, such as that
 * of "memory_limit" or "mem" with "memory". */
static size_t rank(const char *word, const char *name)
{
    size_t distance = edit_distance(word, name);
    size_t shorter = MIN(strlen(word), strlen(name));

    if (distance <= (shorter + 1) / 3)
        return distance;
    if (shorter >= SHORTEST_PART && (strcasestr(word, name) || strcasestr(name, word)))
        return LONGEST + distance;
    return SIZE_MAX;
}

bool suggest_nearest(struct error *error, const char *word, const struct strings *known,
                     const char *prefix)
{
    const char *nearest = NULL;
    size_t best = SIZE_MAX;

    for (size_t i = 0; i < known->count; i++) {
        size_t score = rank(word, known->items[i]);

        if (score < best) {
            best = score;
            nearest = known->items[i];
        }
    }
    if (nearest)
        error_remedy(error, "did you mean '%s%s'?", prefix, nearest);
    return nearest;
}
