#include "base/subordinate.h"

#include <pwd.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/strings.h"
#include "base/subprocess.h"

/* Programs of the shadow suite. They are not looked up on PATH, which may lead into the
 * project that is to be confined. getsubids is libsubid's command; linking libsubid would load
 * eleven more libraries. */
#define UID_HELPER "/usr/bin/newuidmap"
#define GID_HELPER "/usr/bin/newgidmap"
#define RANGE_HELPER "/usr/bin/getsubids"

/* Frees `line`, which has one word per line. Returns the program's output, or NULL if it failed. */
static char *run(char *line)
{
    AUTO(strings_free) struct strings words = strings_split(line, '\n');
    AUTO(capture_free) struct capture capture = {0};
    const struct subprocess process = {words.items, .environment = (char *[]){NULL}};
    struct error ignored;

    free(line);
    if (subprocess_capture(process, 1 << 20, NEVER, &capture, &ignored) < 0 || capture.status)
        return NULL;
    return take_pointer(&capture.output);
}

/* The first range of `owner`, from /etc/subuid, /etc/subgid or NSS; or one with a count of 0. */
static struct id_range find_range_of(enum id_kind kind, const char *owner)
{
    /* Each line is "INDEX: OWNER FIRST COUNT". */
    AUTO_FREE char *text =
        run(xasprintf(RANGE_HELPER "%s\n%s", kind == GROUP_IDS ? "\n-g" : "", owner));
    char *name = text ? strchr(text, ' ') : NULL, *numbers = name ? strchr(name + 1, ' ') : NULL;
    struct id_range range = {.inside = 1};

    if (numbers) {
        range.outside = strtoul(numbers, &numbers, 10);
        range.count = strtoul(numbers, NULL, 10);
        range.count = MIN(range.count, ID_BLOCK);
    }
    return range;
}

/* A line may give the uid, which getsubids -g does not match to the user's name. */
static struct id_range find_range(enum id_kind kind)
{
    const struct passwd *account = getpwuid(geteuid());
    AUTO_FREE char *number = xasprintf("%u", geteuid());
    const struct id_range range =
        account ? find_range_of(kind, account->pw_name) : (struct id_range){0};

    return range.count ? range : find_range_of(kind, number);
}

bool subordinate_write(pid_t child, enum id_kind kind, const char *map)
{
    char *line = xasprintf("%s\n%d", kind == GROUP_IDS ? GID_HELPER : UID_HELPER, child);

    for (struct id_range range; id_map_next(&map, &range);) {
        AUTO_FREE char *shorter = line;

        line = xasprintf("%s\n%lu\n%lu\n%lu", shorter, range.inside, range.outside, range.count);
    }
    AUTO_FREE char *output = run(line);

    return output != NULL;
}

static bool map_range(pid_t child, enum id_kind kind, struct id_range range)
{
    AUTO_FREE char *map =
        xasprintf("0 %u 1\n1 %lu %lu\n", kind == GROUP_IDS ? getegid() : geteuid(), range.outside,
                  range.count);

    return subordinate_write(child, kind, map);
}

int subordinate_map(pid_t child, struct error *error)
{
    static struct id_range uids, gids;

    if (!uids.count)
        uids = find_range(USER_IDS);
    if (uids.count && !gids.count)
        gids = find_range(GROUP_IDS);
    /* The helpers are setuid, so they fail under no_new_privs, just as if not installed. */
    if (!gids.count || !map_range(child, USER_IDS, uids))
        return 0;
    if (!map_range(child, GROUP_IDS, gids))
        return fail(error, GID_HELPER " refused the range in /etc/subgid");
    return 1;
}
