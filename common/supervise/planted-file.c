/* One file that has appeared: whether the sandbox could have written it, and setting it aside. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "protect/repository.h"
#include "supervise/planted.h"

enum { MOST_IN_ORDER = 128 };

void planted_fail(struct planted_check *check, const char *path)
{
    if (errno == ENOENT)
        return;
    check->needs_owner |= errno == EACCES || errno == EPERM;
    if (check->result == 0)
        check->result =
            fail_errno(&check->error, "cannot keep the host from running what is in '%s'", path);
}

bool planted_is_new(const struct planted_check *check, int at, const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);

    return search_reaches(check->search, path) && !is_guarded_original(check->view, path, at, name);
}

bool planted_is_in_writable(const struct view *view, const char *host)
{
    for (const struct search *search = view->protection->searches;
         search < view->protection->searches + view->protection->search_count; search++)
        if (search->is_writable && (streq(host, search->source) || search_reaches(search, host)))
            return true;
    return false;
}

static char *rename_to_held(int at, const char *name)
{
    const int room = NAME_MAX - (int)strlen(HELD_SUFFIX ".4294967295");

    /* A sandbox could occupy any predictable sequence of numbers, so go random after a while. */
    for (unsigned number = 1;;
         number = number < MOST_IN_ORDER ? number + 1 : arc4random() | MOST_IN_ORDER) {
        AUTO_FREE char *held = number == 1
                                   ? xasprintf("%.*s" HELD_SUFFIX, room, name)
                                   : xasprintf("%.*s" HELD_SUFFIX ".%u", room, name, number);

        if (rename_no_replace(at, name, held) == 0)
            return take_pointer(&held);
        if (errno != EEXIST)
            return NULL;
    }
}

bool planted_set_aside(struct planted_check *check, int at, const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);

    if (!check->at_once && !strings_search(&check->seen_before, path)) {
        strings_push(&check->seen, take_pointer(&path));
        return false;
    }
    AUTO_FREE char *held = rename_to_held(at, name);

    if (!held) {
        bool is_full = errno == ENOSPC || errno == EDQUOT;

        planted_fail(check, path);
        /* Unlike a rename, a chmod needs no free space. */
        if (is_full)
            (void)!fchmodat(at, name, 0, AT_SYMLINK_NOFOLLOW);
        return false;
    }
    AUTO_FREE char *new_path = path_join(folder, held);
    const struct iovec entry[] = {{path, strlen(path) + 1}, {new_path, strlen(new_path) + 1}};

    (void)!writev(check->log, entry, COUNT(entry));
    check->has_acted = true;
    return true;
}

/* Whether the host has replaced a protected file, as git pull does and no sandbox can, with the
 * bytes that a read-only repository has staged. */
static bool is_from_git(const struct planted_check *check, const char *folder, const char *name,
                        const struct stat *status)
{
    AUTO(strings_free) struct strings paths = {0};

    strings_push(&paths, path_join(folder, name));
    if (!S_ISREG(status->st_mode) || status->st_nlink > 1 ||
        !guarded_at_start(check->view, paths.items[0]))
        return false;
    AUTO_FREE char *git = git_entry_above(paths.items[0]);

    if (!git || (planted_is_in_writable(check->view, git) &&
                 !is_guarded_original(check->view, git, AT_FDCWD, git)))
        return false;
    AUTO_FREE enum tracking *tracking = git_tracking(&paths, COMPARE_CONTENT);

    return *tracking == TRACKED;
}

/* Whether planted-git.c handles this entry instead. */
static bool is_left_to_git(int at, const char *name)
{
    for (const struct sensitive *row = sensitive_table(); row->pattern; row++)
        if (row->scope == IN_GIT_FOLDER && sensitive_match(row, name))
            return is_git_folder(at, ".");
    return strcasecmp(name, ".git") == 0;
}

void planted_check_path(struct planted_check *check, int at, const char *folder, const char *path)
{
    const char *slash = strchr(path, '/');
    AUTO_FREE char *name = xstrndup(path, strcspn(path, "/")), *here = path_join(folder, name);
    struct stat status;

    if (fstatat(at, name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
        planted_fail(check, here);
    } else if (!planted_is_new(check, at, folder, name)) {
        return;
    } else if (slash && S_ISDIR(status.st_mode)) {
        AUTO_CLOSE int inner = openat(at, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

        if (inner >= 0)
            planted_check_path(check, inner, here, slash + 1);
        else if (errno != ENOTDIR)
            planted_fail(check, here);
    } else if ((!slash || S_ISLNK(status.st_mode)) && !is_left_to_git(at, name) &&
               !is_from_git(check, folder, name, &status)) {
        planted_set_aside(check, at, folder, name);
    }
}
