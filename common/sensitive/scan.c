#include "sensitive/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/vfs.h>
#include <time.h>

#include "base/file.h"
#include "sensitive/table.h"

#define ZFS_SUPER_MAGIC 0x2fc12fc1

/* A folder's record is this header, its name, its sensitive names, and the records of the folders
 * in it in the order of their names. Each name ends in NUL. A link's name is stored among the
 * sensitive names, with a leading slash. */
struct header {
    uint64_t inode; /* 0 if the folder must be listed again */
    struct timespec changed;
    uint64_t names_size, size; /* of all the names, and of the whole record */
};

/* A record of the last scan. With no `name` there is none. */
struct record {
    struct header header;
    const char *name, *folders, *end;
};

struct file_system {
    dev_t device;
    bool is_virtual, keeps_ctime;
};

struct walk {
    const struct scan_visitor *visitor;
    struct timespec began;
    struct scan made;
    size_t room;
    bool with_links;
    struct error *error;
    int result;
    /* Room for the longest path that is entered, and one more name. */
    char path[PATH_MAX + NAME_MAX + 2];
};

static struct record record_at(const char *start, const char *end)
{
    struct record record = {0};
    const size_t room = start ? (size_t)(end - start) : 0;

    if (room < sizeof(record.header))
        return record;
    memcpy(&record.header, start, sizeof(record.header));
    const uint64_t names = record.header.names_size, size = record.header.size;

    if (size > room || size <= sizeof(record.header) || !names ||
        names > size - sizeof(record.header) || start[sizeof(record.header) + names - 1])
        return record;
    record.name = start + sizeof(record.header);
    record.folders = record.name + names;
    record.end = start + size;
    return record;
}

static void append(struct walk *walk, const void *data, size_t size)
{
    if (walk->made.size + size > walk->room) {
        walk->room = 2 * (walk->made.size + size);
        walk->made.records = xrealloc(walk->made.records, walk->room, 1);
    }
    memcpy(walk->made.records + walk->made.size, data, size);
    walk->made.size += size;
}

/* What has gone or cannot be reached is out of a sandbox's reach too. */
static void on_failure(struct walk *walk)
{
    if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP && errno != ENOTCONN &&
        errno != ESTALE && errno != EACCES && walk->result == 0)
        walk->result = fail_errno(walk->error, "cannot search '%.200s'", walk->path);
}

static struct file_system examine_file_system(int at, const char *name, dev_t device)
{
    static const unsigned long virtual[] = {
        PROC_SUPER_MAGIC,    SYSFS_MAGIC,  DEVPTS_SUPER_MAGIC, CGROUP_SUPER_MAGIC, DEBUGFS_MAGIC,
        CGROUP2_SUPER_MAGIC, BPF_FS_MAGIC, AUTOFS_SUPER_MAGIC, TRACEFS_MAGIC};
    static const unsigned long local[] = {EXT4_SUPER_MAGIC,     XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                          F2FS_SUPER_MAGIC,     ZFS_SUPER_MAGIC, TMPFS_MAGIC,
                                          OVERLAYFS_SUPER_MAGIC};
    AUTO_CLOSE int fd = openat(at, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct file_system system = {.device = device};
    struct statfs status;

    if (fstatfs(fd, &status) < 0)
        return system;
    for (size_t i = 0; i < COUNT(virtual); i++)
        system.is_virtual |= (unsigned long)status.f_type == virtual[i];
    for (size_t i = 0; i < COUNT(local); i++)
        system.keeps_ctime |= (unsigned long)status.f_type == local[i];
    return system;
}

/* A folder that changed in this tick of the clock may change again within it, with no trace. Some
 * file systems count only whole seconds. */
static bool is_settled(const struct walk *walk, struct timespec changed)
{
    return changed.tv_sec < walk->began.tv_sec ||
           (changed.tv_sec == walk->began.tv_sec && changed.tv_nsec &&
            changed.tv_nsec < walk->began.tv_nsec);
}

static bool is_unchanged(const struct header *old, const struct stat *status)
{
    return old->inode && old->inode == status->st_ino &&
           old->changed.tv_sec == status->st_ctim.tv_sec &&
           old->changed.tv_nsec == status->st_ctim.tv_nsec;
}

static void walk_folder(struct walk *walk, int at, const char *name, struct record old,
                        struct file_system system);

static void visit_names(struct walk *walk, int fd, size_t from)
{
    const struct scan_visitor *visitor = walk->visitor;

    for (; from < walk->made.size; from += strlen(walk->made.records + from) + 1) {
        const char *name = walk->made.records + from;

        if (*name != '/')
            visitor->finds(visitor->context, fd, walk->path, name);
        else if (visitor->finds_link)
            visitor->finds_link(visitor->context, walk->path, name + 1);
    }
}

static void walk_into(struct walk *walk, int at, const char *name, struct record old,
                      struct file_system system)
{
    char *end = strchr(walk->path, '\0');
    char *start = stpcpy(end, streq(walk->path, "/") ? "" : "/");

    *(char *)mempcpy(start, name, strnlen(name, NAME_MAX)) = '\0';
    const bool with_links = walk->with_links;

    walk_folder(walk, at, name, old, system);
    walk->with_links = with_links;
    *end = '\0';
}

/* This and make_listing() append all but the header and the folder's name. False on failure. */
static bool repeat_listing(struct walk *walk, int at, struct record old, struct file_system system,
                           size_t *names_end)
{
    const char *names = strchr(old.name, '\0') + 1;
    const size_t from = walk->made.size;

    if (names == old.end)
        return true;
    AUTO_CLOSE int fd =
        openat(at, *old.name ? old.name : ".", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    if (fd < 0)
        return false;
    append(walk, names, (size_t)(old.folders - names));
    *names_end = walk->made.size;
    visit_names(walk, fd, from);
    for (struct record inner = record_at(old.folders, old.end); inner.name;
         inner = record_at(inner.end, old.end))
        walk_into(walk, fd, inner.name, inner, system);
    return true;
}

/* Returns the folder's descriptor, or -1. The listing's large buffer is freed before we descend. */
static int read_names(struct walk *walk, int at, const char *name, struct strings *folders)
{
    /* Opening "." needs permission to search the folder as well as to list it. */
    AUTO_CLOSE int fd = openat(at, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_CLOSEDIR DIR *listing = fd < 0 ? NULL : open_folder(fd, ".");

    if (!listing)
        return -1;
    for (const struct dirent *entry; (errno = 0, entry = next_entry(listing));) {
        walk->made.listed++;
        if (is_sensitive_name(entry->d_name))
            append(walk, entry->d_name, strlen(entry->d_name) + 1);
        if (entry->d_type == DT_LNK && walk->with_links) {
            append(walk, "/", 1);
            append(walk, entry->d_name, strlen(entry->d_name) + 1);
        }
        if (entry->d_type == DT_DIR)
            strings_add(folders, entry->d_name);
    }
    return errno ? -1 : take_fd(&fd);
}

static bool make_listing(struct walk *walk, int at, const char *name, struct record old,
                         struct file_system system, size_t *names_end)
{
    AUTO(strings_free) struct strings folders = {0};
    const size_t from = walk->made.size;
    AUTO_CLOSE int fd = read_names(walk, at, name, &folders);
    struct record known = record_at(old.folders, old.end);

    *names_end = walk->made.size;
    if (fd < 0)
        return false;
    visit_names(walk, fd, from);
    strings_sort(&folders);
    for (size_t i = 0; i < folders.count; i++) {
        while (known.name && strcmp(known.name, folders.items[i]) < 0)
            known = record_at(known.end, old.end);
        walk_into(walk, fd, folders.items[i],
                  known.name && streq(known.name, folders.items[i]) ? known : (struct record){0},
                  system);
    }
    return true;
}

/* Returns whether the record can be reused for as long as the folder's `status` is unchanged. */
static bool fill_record(struct walk *walk, int at, const char *name, struct record old,
                        struct file_system system, struct stat *status, size_t *names_end)
{
    const enum scan_entry entry =
        *name ? walk->visitor->enters(walk->visitor->context, walk->path) : SCAN_ENTER_WITH_LINKS;

    if (entry == SCAN_PASS)
        return false;
    walk->with_links &= entry == SCAN_ENTER_WITH_LINKS;
    errno = ENAMETOOLONG;
    if (strlen(walk->path) >= PATH_MAX ||
        fstatat(at, name, status, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH) < 0) {
        on_failure(walk);
        return false;
    }
    if (!*name || status->st_dev != system.device)
        system = examine_file_system(at, *name ? name : ".", status->st_dev);
    if (system.is_virtual || !S_ISDIR(status->st_mode))
        return false;
    if (old.name && is_unchanged(&old.header, status)
            ? repeat_listing(walk, at, old, system, names_end)
            : make_listing(walk, at, *name ? name : ".", old, system, names_end))
        return system.keeps_ctime && is_settled(walk, status->st_ctim);
    if (errno == EACCES)
        walk->visitor->is_closed(walk->visitor->context, walk->path, status);
    else
        on_failure(walk);
    return false;
}

/* `name` is "" for the top, which is `at` itself. */
static void walk_folder(struct walk *walk, int at, const char *name, struct record old,
                        struct file_system system)
{
    const size_t start = walk->made.size;
    struct header header = {0};
    struct stat status;

    append(walk, &header, sizeof(header));
    append(walk, name, strlen(name) + 1);
    size_t names_end = walk->made.size;

    if (fill_record(walk, at, name, old, system, &status, &names_end))
        header = (struct header){status.st_ino, .changed = status.st_ctim};
    header.names_size = names_end - start - sizeof(header);
    header.size = walk->made.size - start;
    memcpy(walk->made.records + start, &header, sizeof(header));
}

int scan_run(struct scan *scan, const char *top, const struct scan_visitor *visitor,
             struct error *error)
{
    struct walk walk = {visitor, .made.listed = scan->listed, .room = scan->size,
                        .with_links = true, .error = error};
    AUTO_CLOSE int fd = open_resolved(AT_FDCWD, top, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);

    stpncpy(walk.path, top, PATH_MAX);
    if (fd < 0) {
        on_failure(&walk);
        return walk.result;
    }
    walk.made.records = xrealloc(NULL, walk.room + 1, 1);
    clock_gettime(CLOCK_REALTIME_COARSE, &walk.began);
    walk_folder(&walk, fd, "",
                scan->records ? record_at(scan->records, scan->records + scan->size)
                              : (struct record){0},
                (struct file_system){0});
    scan_free(scan);
    *scan = walk.made;
    return walk.result;
}

void scan_free(struct scan *scan)
{
    free(scan->records);
    *scan = (struct scan){0};
}
