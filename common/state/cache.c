#include "state/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/strings.h"

char *cache_path(void)
{
    const char *chosen = getenv("SBX_CACHE_DIR");
    const char *caches = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");

    if (chosen && *chosen) {
        AUTO_FREE char *cwd = getcwd(NULL, 0);

        return path_join(cwd ?: "/", chosen);
    }
    if (caches && *caches == '/')
        return path_join(caches, "sbx");
    return home && *home == '/' ? path_join(home, ".cache/sbx") : NULL;
}

int cache_make(const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    struct stat above;

    if (stat(parent, &above) < 0 &&
        (errno != ENOENT || cache_make(parent) < 0 || stat(parent, &above) < 0))
        return -1;
    /* The caller's umask may leave nothing. */
    mode_t mask = umask(0);
    int made = mkdir(path, 0700);

    umask(mask);
    if (made < 0)
        return errno == EEXIST ? 0 : -1;
    bool shared = above.st_mode & S_IWOTH;

    return geteuid() == 0 && !shared && above.st_uid != 0 ? lchown(path, above.st_uid, above.st_gid)
                                                          : 0;
}

/* An entry of someone else's would run our command. */
int cache_open(const char *kind, char **path, struct error *error)
{
    AUTO_FREE char *cache = cache_path();
    struct stat status;

    if (!cache)
        return fail(error, "there is no cache folder: set HOME or SBX_CACHE_DIR");
    if (stat(cache, &status) < 0 && (cache_make(cache) < 0 || stat(cache, &status) < 0))
        return fail_errno(error, "cannot make '%s'", cache);
    /* Under sudo the cache may be another user's, who must keep the usual name. */
    AUTO_FREE char *spelled = status.st_uid == geteuid()
                                  ? path_join(cache, kind)
                                  : xasprintf("%s/%s-%u", cache, kind, geteuid());

    if (mkdir(spelled, 0700) == 0)
        chmod(spelled, 0700);
    *path = realpath(spelled, NULL);
    AUTO_CLOSE int folder = *path ? open(*path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

    if (folder < 0 || fstat(folder, &status) < 0)
        return fail_errno(error, "cannot open '%s'", spelled);
    if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)))
        return fail(error, "'%s' can be written by another user", spelled);
    return take_fd(&folder);
}
