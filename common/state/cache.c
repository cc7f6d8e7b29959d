#include "state/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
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

struct entry {
    char *name;
    uint64_t size;
    struct timespec used;
};

static int compare_use(const void *a, const void *b)
{
    const struct timespec *x = &((const struct entry *)a)->used,
                          *y = &((const struct entry *)b)->used;

    if (x->tv_sec != y->tv_sec)
        return x->tv_sec < y->tv_sec ? -1 : 1;
    return (x->tv_nsec > y->tv_nsec) - (x->tv_nsec < y->tv_nsec);
}

static bool evict(int folder, const char *name, const char *suffix)
{
    AUTO_CLOSE int file = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    AUTO_FREE char *companion = xasprintf("%s%s", name, suffix);

    if ((file >= 0 && flock(file, LOCK_EX | LOCK_NB) < 0) || unlinkat(folder, name, 0) < 0)
        return false;
    unlinkat(folder, companion, 0);
    return true;
}

void cache_trim(int folder, const char *suffix, uint64_t cap)
{
    AUTO_CLOSEDIR DIR *listing = open_folder(folder, ".");
    AUTO(strings_free) struct strings names = {0};
    AUTO_FREE struct entry *entries = NULL;
    uint64_t total = 0;

    for (const struct dirent *found; listing && (found = next_entry(listing));) {
        AUTO_FREE char *companion = xasprintf("%s%s", found->d_name, suffix);
        struct stat status, use = {0};

        if (strstr(found->d_name, suffix) ||
            fstatat(folder, found->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        fstatat(folder, companion, &use, AT_SYMLINK_NOFOLLOW);
        entries = array_grow(entries, names.count, sizeof(*entries));
        strings_add(&names, found->d_name);
        entries[names.count - 1] = (struct entry){names.items[names.count - 1],
                                                  (uint64_t)status.st_blocks * 512, use.st_mtim};
        total += entries[names.count - 1].size;
    }
    if (names.count)
        qsort(entries, names.count, sizeof(*entries), compare_use);
    for (size_t i = 0; i < names.count && total > cap; i++)
        if (evict(folder, entries[i].name, suffix))
            total -= entries[i].size;
}
