#include "state/entry.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/strings.h"
#include "base/units.h"
#include "state/cache.h"

#define DEFAULT_CAP (UINT64_C(1) << 30)
#define SEAL ".seal"
#define UNFINISHED "unfinished"

void file_stamp(const struct stat *status, char text[SEAL_SIZE])
{
    snprintf(text, SEAL_SIZE, "%ju %jd %jd.%09ld %jd.%09ld\n", (uintmax_t)status->st_ino,
             (intmax_t)status->st_size, (intmax_t)status->st_mtim.tv_sec, status->st_mtim.tv_nsec,
             (intmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
}

int entry_locate(struct cache_entry *entry, const char *kind, const char *key, const char *cap_name,
                 struct error *error)
{
    const char *cap = cap_name ? getenv(cap_name) : NULL;
    AUTO_FREE char *folder = NULL;

    *entry = (struct cache_entry){.folder = -1, .cap = DEFAULT_CAP, .fd = -1};
    if (cap && *cap && parse_size(cap, &entry->cap, error) < 0)
        return error_context(error, "%s", cap_name);
    entry->folder = cache_open(kind, &folder, error);
    if (entry->folder < 0)
        return 0;
    entry->path = path_join(folder, key);
    return 1;
}

bool entry_matches(const struct cache_entry *entry, int fd)
{
    char text[SEAL_SIZE];
    struct stat status;

    if (fstat(fd, &status) < 0)
        return false;
    file_stamp(&status, text);
    return streq(text, entry->seal);
}

static char *seal_name(const struct cache_entry *entry)
{
    return xasprintf("%s" SEAL, path_name(entry->path));
}

bool entry_open(struct cache_entry *entry)
{
    const int flags = O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC;
    AUTO_FREE char *name = seal_name(entry);
    AUTO_CLOSE int seal = openat(entry->folder, name, flags);
    AUTO_CLOSE int file = openat(entry->folder, path_name(entry->path), flags);

    /* Locked first: eviction removes the name under its lock, and that breaks the seal. */
    memset(entry->seal, 0, SEAL_SIZE);
    if (seal < 0 || file < 0 || (flock(file, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK) ||
        read(seal, entry->seal, SEAL_SIZE - 1) <= 0 || !entry_matches(entry, file))
        return false;
    futimens(seal, NULL);
    entry->fd = take_fd(&file);
    return true;
}

void entry_discard(const struct cache_entry *entry)
{
    AUTO_FREE char *name = seal_name(entry);

    unlinkat(entry->folder, name, 0);
}

/* Polls for the lock: its holder may have been stopped, or be a sandbox that sees the cache. */
int entry_lock(const struct cache_entry *entry, usec_t time_limit, struct error *error)
{
    const struct timespec pause = to_timespec(10 * MILLISECOND);
    const usec_t deadline = deadline_in(time_limit);

    while (flock(entry->folder, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK || now() >= deadline)
            return fail_errno(error, "cannot lock the folder of '%s'", entry->path);
        nanosleep(&pause, NULL);
    }
    return 0;
}

static int create(int folder, const char *name, mode_t mode)
{
    unlinkat(folder, name, 0);
    AUTO_CLOSE int file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    return file < 0 || fchmod(file, mode) < 0 ? -1 : take_fd(&file);
}

/* World-readable, since root's sandbox may run as nobody. The folder keeps other users out. */
int entry_begin(const struct cache_entry *entry)
{
    return create(entry->folder, UNFINISHED, 0444);
}

int entry_commit(struct cache_entry *entry, int file)
{
    AUTO_FREE char *name = seal_name(entry);
    char text[SEAL_SIZE];
    struct stat status;

    if (fsync(file) < 0 ||
        renameat(entry->folder, UNFINISHED, entry->folder, path_name(entry->path)) < 0 ||
        fstat(file, &status) < 0)
        return -1;
    AUTO_CLOSE int seal = create(entry->folder, name, 0600);

    file_stamp(&status, text);
    return seal < 0 || write_all(seal, text, strlen(text)) < 0 || !entry_open(entry) ? -1 : 0;
}

int entry_begin_unnamed(const struct cache_entry *entry)
{
    return openat(entry->folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
}

/* The slow fsync() comes before the file has a name. */
int entry_commit_unnamed(struct cache_entry *entry, int file)
{
    AUTO_FREE char *path = fd_path(file, NULL);

    unlinkat(entry->folder, UNFINISHED, 0);
    if (fchmod(file, 0444) < 0 || fsync(file) < 0 ||
        linkat(AT_FDCWD, path, entry->folder, UNFINISHED, AT_SYMLINK_FOLLOW) < 0)
        return -1;
    return entry_commit(entry, file);
}

struct candidate {
    char *name;
    uint64_t size;
    struct timespec used;
};

static int compare_use(const void *a, const void *b)
{
    const struct timespec *x = &((const struct candidate *)a)->used,
                          *y = &((const struct candidate *)b)->used;

    if (x->tv_sec != y->tv_sec)
        return x->tv_sec < y->tv_sec ? -1 : 1;
    return (x->tv_nsec > y->tv_nsec) - (x->tv_nsec < y->tv_nsec);
}

static bool evict(int folder, const char *name)
{
    AUTO_CLOSE int file = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    AUTO_FREE char *companion = xasprintf("%s" SEAL, name);

    if ((file >= 0 && flock(file, LOCK_EX | LOCK_NB) < 0) || unlinkat(folder, name, 0) < 0)
        return false;
    unlinkat(folder, companion, 0);
    return true;
}

static void trim(int folder, uint64_t cap)
{
    AUTO_CLOSEDIR DIR *listing = open_folder(folder, ".");
    AUTO(strings_free) struct strings names = {0};
    AUTO_FREE struct candidate *entries = NULL;
    uint64_t total = 0;

    for (const struct dirent *found; listing && (found = next_entry(listing));) {
        AUTO_FREE char *companion = xasprintf("%s" SEAL, found->d_name);
        struct stat status, use = {0};

        if (strstr(found->d_name, SEAL) ||
            fstatat(folder, found->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        fstatat(folder, companion, &use, AT_SYMLINK_NOFOLLOW);
        entries = array_grow(entries, names.count, sizeof(*entries));
        strings_add(&names, found->d_name);
        entries[names.count - 1] = (struct candidate){
            names.items[names.count - 1], (uint64_t)status.st_blocks * 512, use.st_mtim};
        total += entries[names.count - 1].size;
    }
    if (names.count)
        qsort(entries, names.count, sizeof(*entries), compare_use);
    for (size_t i = 0; i < names.count && total > cap; i++)
        if (evict(folder, entries[i].name))
            total -= entries[i].size;
}

void entry_unlock(const struct cache_entry *entry)
{
    unlinkat(entry->folder, UNFINISHED, 0);
    trim(entry->folder, entry->cap ?: UINT64_MAX);
    flock(entry->folder, LOCK_UN);
}
