#include "copy/host-path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

enum { MOST_LINKS = 40 };

/* The mtime, in March 1970, that marks a copied link. Every file system keeps a link's mtime. */
enum { BRAND = 7561848 };

int host_path_brand(int folder, const char *name)
{
    return utimensat(folder, name, (struct timespec[]){{BRAND, 0}, {BRAND, 0}},
                     AT_SYMLINK_NOFOLLOW);
}

static bool is_branded(const char *link)
{
    struct stat status;

    return lstat(link, &status) == 0 && status.st_mtime == BRAND;
}

static bool lies_in(const char *path, const struct strings *folders)
{
    for (size_t i = 0; i < folders->count; i++)
        if (path_under(path, folders->items[i]))
            return true;
    return false;
}

static void replace(char **text, char *other)
{
    free(*text);
    *text = other;
}

static int walk(char **done, const char *path, bool follow, const struct strings *writable,
                unsigned *links, struct error *error)
{
    AUTO(strings_free) struct strings parts = strings_split(path, '/');

    if (*path == '/')
        replace(done, xstrdup("/"));
    for (size_t i = 0; i < parts.count; i++) {
        if (streq(parts.items[i], "..")) {
            replace(done, path_parent(*done));
            continue;
        }
        AUTO_FREE char *next = path_join(*done, parts.items[i]);
        AUTO_FREE char *target = follow || i + 1 < parts.count ? read_link(AT_FDCWD, next) : NULL;

        if (!target)
            replace(done, take_pointer(&next));
        else if (lies_in(next, writable))
            return fail(error, "'%s' is a link that a sandbox can change; give the path behind it",
                        next);
        else if (is_branded(next))
            return fail(error,
                        "'%s' is a link that was copied out of a sandbox; remove it, or give the "
                        "path behind it",
                        next);
        else if (++*links > MOST_LINKS)
            return fail(error, "'%s': %s", path, strerror(ELOOP));
        else if (walk(done, target, true, writable, links, error) < 0)
            return -1;
    }
    return 0;
}

char *host_path_settle(const char *path, bool follow, const struct strings *writable,
                       struct error *error)
{
    AUTO_FREE char *done = *path == '/' ? xstrdup("/") : getcwd(NULL, 0);
    unsigned links = 0;

    if (!done)
        fail_errno(error, "cannot name the current folder");
    return done && walk(&done, path, follow, writable, &links, error) == 0 ? take_pointer(&done)
                                                                           : NULL;
}
