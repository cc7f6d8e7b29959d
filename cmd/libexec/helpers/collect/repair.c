/* observer/replace.c moves a folder's entries one by one into a temporary folder, so each entry is
 * always in one of the two. This file moves them back, in the upper layer itself. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "cmd/libexec/helpers/collect/scan.h"

enum { DEEPEST = 300 };

static int open_subfolder(int folder, const char *name)
{
    return openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int merge(int from, const char *name, int to, const char *new_name, unsigned depth)
{
    AUTO_CLOSE int source = open_subfolder(from, name), target = open_subfolder(to, new_name);

    /* An entry that was moved has left a whiteout, which the rename replaces. */
    if (source < 0 || target < 0) {
        if (source >= 0 && fsetxattr(source, OVERLAY_OPAQUE, "y", 1, 0) < 0)
            return -1;
        if (source >= 0 && unlinkat(to, new_name, 0) < 0 && errno != ENOENT)
            return -1;
        return renameat(from, name, to, new_name);
    }
    AUTO(strings_free) struct strings names = list_folder(source, ".");

    if (depth == DEEPEST)
        errno = ELOOP;
    if (errno)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        struct stat status;

        if (fstatat(source, names.items[i], &status, AT_SYMLINK_NOFOLLOW) < 0 ||
            (S_ISCHR(status.st_mode)
                 ? unlinkat(source, names.items[i], 0)
                 : merge(source, names.items[i], target, names.items[i], depth + 1)) < 0)
            return -1;
    }
    return unlinkat(from, name, AT_REMOVEDIR);
}

int layer_repair(int upper, const char *name, const struct temporary_names *temporary)
{
    struct stat status;

    /* The name is untrusted: the sandbox can make the journal link itself. */
    errno = EINVAL;
    if (strchr(name, '/') || streq(name, ".") || streq(name, "..") ||
        streq(name, temporary->folder))
        return -1;
    if (fstatat(upper, temporary->folder, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        merge(upper, temporary->folder, upper, name, 0) < 0)
        return -1;
    return unlinkat(upper, temporary->journal, 0);
}
