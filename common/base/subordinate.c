#include "base/subordinate.h"

#include <fcntl.h>
#include <pwd.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/strings.h"
#include "base/units.h"

/* Not looked up on PATH, which may lead into the project that is to be confined. */
#define UID_HELPER "/usr/bin/newuidmap"
#define GID_HELPER "/usr/bin/newgidmap"

struct range {
    uint64_t first, count;
};

/* The caller's first range in a file of NAME:FIRST:COUNT lines; its count is 0 if none. */
static struct range find_range(const char *path)
{
    AUTO_FREE char *text = read_file(AT_FDCWD, path, 16 << 20, NULL);
    AUTO_FREE char *number = xasprintf("%u", geteuid());
    const struct passwd *account = getpwuid(geteuid());
    struct range range;
    struct error ignored;

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *name = strsep(&line, ":"), *first = strsep(&line, ":");

        if (line && (streq(name, number) || (account && streq(name, account->pw_name))) &&
            parse_count(first, &range.first, &ignored) == 0 &&
            parse_count(line, &range.count, &ignored) == 0)
            return (struct range){range.first, MIN(range.count, ID_BLOCK)};
    }
    return (struct range){0};
}

bool subordinate_write(pid_t child, bool groups, const char *map)
{
    const char *helper = groups ? GID_HELPER : UID_HELPER;
    AUTO_FREE char *line = xasprintf("%s %d %s", helper, child, map);

    for (char *end = line; (end = strchr(end, '\n'));)
        *end = end[1] ? ' ' : '\0';
    AUTO(strings_free) struct strings words = strings_split(line, ' ');
    posix_spawn_file_actions_t quiet;
    int status = -1;
    pid_t process;

    posix_spawn_file_actions_init(&quiet);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&quiet, fd, "/dev/null", O_RDWR, 0);
    if (posix_spawn(&process, helper, &quiet, NULL, words.items, (char *[]){NULL}) == 0)
        waitpid(process, &status, 0);
    posix_spawn_file_actions_destroy(&quiet);
    return status == 0;
}

static bool map_range(pid_t child, bool groups, struct range range)
{
    AUTO_FREE char *map = xasprintf("0 %u 1\n1 %ju %ju\n", groups ? getegid() : geteuid(),
                                    (uintmax_t)range.first, (uintmax_t)range.count);

    return subordinate_write(child, groups, map);
}

int subordinate_map(pid_t child, struct error *error)
{
    struct range uids = find_range("/etc/subuid"), gids = find_range("/etc/subgid");

    /* The helpers are setuid, and fail under no_new_privs as when they are not installed. */
    if (!uids.count || !gids.count || !map_range(child, false, uids))
        return 0;
    if (!map_range(child, true, gids))
        return fail(error, GID_HELPER " refused the range in /etc/subgid");
    return 1;
}
