#include "state/cache.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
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
