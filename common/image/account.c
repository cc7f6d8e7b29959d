#include "image/account.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/openat2.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/units.h"

enum { LARGEST_LIST = 16 << 20 };

static void close_list(FILE **list)
{
    if (*list)
        fclose(*list);
}

static FILE *open_list(int root, const char *path)
{
    AUTO_CLOSE int fd = open_resolved(root, path, O_RDONLY | O_NONBLOCK, RESOLVE_IN_ROOT);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_size > LARGEST_LIST)
        return NULL;
    return fdopen(take_fd(&fd), "r");
}

static bool parse_id(const char *text, unsigned *id)
{
    struct error ignored;
    uint64_t number;

    if (parse_count(text, &number, &ignored) < 0 || number > INT32_MAX)
        return false;
    *id = (unsigned)number;
    return true;
}

static int find_user(struct account *account, int root, const char *user, struct error *error)
{
    AUTO(close_list) FILE *list = open_list(root, "etc/passwd");
    bool by_number = parse_id(user, &account->ids.uid);

    for (const struct passwd *entry; list && (entry = fgetpwent(list));) {
        if (by_number ? entry->pw_uid != account->ids.uid : !streq(entry->pw_name, user))
            continue;
        *account = (struct account){{entry->pw_uid, entry->pw_gid}, xstrdup(entry->pw_name), NULL};
        if (entry->pw_dir && *entry->pw_dir)
            account->home = xstrdup(entry->pw_dir);
        return 0;
    }
    if (!by_number && !streq(user, "root"))
        return fail(error, "the image's user '%s' is not in its /etc/passwd", user);
    account->name = xstrdup(account->ids.uid ? user : "root");
    return 0;
}

static int find_group(gid_t *gid, int root, const char *group, struct error *error)
{
    if (parse_id(group, gid))
        return 0;
    AUTO(close_list) FILE *list = open_list(root, "etc/group");

    for (const struct group *entry; list && (entry = fgetgrent(list));)
        if (streq(entry->gr_name, group)) {
            *gid = entry->gr_gid;
            return 0;
        }
    return fail(error, "the image's group '%s' is not in its /etc/group", group);
}

int account_find(struct account *account, const char *root, const char *user, struct error *error)
{
    AUTO_CLOSE int folder = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_FREE char *name = xstrndup(user, strcspn(user, ":"));
    const char *group = strchr(user, ':');

    *account = (struct account){0};
    if (find_user(account, folder, *name ? name : "0", error) < 0 ||
        (group && group[1] && find_group(&account->ids.gid, folder, group + 1, error) < 0))
        return -1;
    /* The kernel takes an id of -1 to mean "do not change". */
    if (account->ids.uid > INT32_MAX || account->ids.gid > INT32_MAX)
        return fail(error, "the ids of the image's user '%s' are too large", user);
    return 0;
}

void account_free(struct account *account)
{
    free(account->name);
    free(account->home);
}
