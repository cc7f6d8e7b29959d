#include "changes/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/strings.h"
#include "changes/manifest.h"

/* Each level holds two descriptors, of the usual 1024. */
enum { MOST_DEPTH = 256 };

/* Holes cost a sandbox nothing, but an archive stores them as zeros. */
#define MOST_HOLES (UINT64_C(1) << 30)

struct scan {
    const struct collection *collection;
    struct changeset *set;
    size_t layer;
    struct change *found; /* in no order */
    size_t count;
    uint64_t holes, manifest_size;
};

/* A folder in both layers. It is -1 in one that has no folder there. */
struct level {
    int upper, lower;
    bool opaque; /* the sandbox saw nothing of `lower` */
    const char *path;
    unsigned depth;
    bool raced; /* the host may have put `lower` here while the sandbox ran */
};

static void scan_level(struct scan *scan, const struct level *level);

static bool same_content(const struct level *level, const char *name)
{
    static char ours[CHUNK_SIZE], theirs[CHUNK_SIZE];
    AUTO_CLOSE int upper = open_regular(level->upper, name);
    AUTO_CLOSE int lower = open_regular(level->lower, name);

    for (;;) {
        ssize_t got = read(upper, ours, sizeof(ours));

        if (got < 0 || read(lower, theirs, sizeof(theirs)) != got ||
            memcmp(ours, theirs, (size_t)got) != 0)
            return false;
        if (got == 0)
            return true;
    }
}

static bool is_later(struct timespec one, struct timespec other)
{
    return one.tv_sec != other.tv_sec ? one.tv_sec > other.tv_sec : one.tv_nsec > other.tv_nsec;
}

/* Counts the change against the bounds of an archive. Returns which it would break, or NULL. */
static const char *make_room(struct scan *scan, const struct change *change,
                             const struct stat *upper)
{
    uint64_t stored = (uint64_t)upper->st_blocks * S_BLKSIZE;
    uint64_t holes = change->after.size > stored ? change->after.size - stored : 0;
    uint64_t line = manifest_line_bound(change);

    if (scan->collection->archive >= 0 && holes > MOST_HOLES - scan->holes)
        return "sparse files may have 1 GiB of holes in all";
    if (line > MANIFEST_MOST_CHANGE_BYTES - scan->manifest_size)
        return "there are too many changes";
    scan->holes += holes;
    scan->manifest_size += line;
    return NULL;
}

static void keep(struct scan *scan, struct change *change)
{
    scan->found = array_grow(scan->found, scan->count, sizeof(*scan->found));
    scan->found[scan->count++] = *change;
    *change = (struct change){0};
}

/* Keeps the change if it is one. Returns why it cannot, or NULL. */
static const char *compare(struct scan *scan, const struct level *level, const char *name,
                           struct change *change, const struct stat *upper)
{
    if (change->after.type == NODE_SPECIAL) {
        bool whiteout = S_ISCHR(upper->st_mode) && upper->st_rdev == 0;

        if (!whiteout && change->before.type == NODE_SPECIAL)
            return NULL;
        node_free(&change->after);
    }
    if (nodes_alike(&change->before, &change->after) &&
        (change->after.type != NODE_FILE || same_content(level, name)))
        return NULL;
    const char *refusal = make_room(scan, change, upper);

    if (change->after.type == NODE_FILE && upper->st_nlink > 1)
        change->inode = upper->st_ino;
    if (!refusal)
        keep(scan, change);
    return refusal;
}

static bool is_opaque(int folder)
{
    char value;

    return fgetxattr(folder, "user.overlay.opaque", &value, 1) == 1 && value == 'y';
}

/* Enters `name` in those layers where it is a folder. Returns why it cannot, or NULL. */
static const char *descend(struct scan *scan, const struct level *level, const char *path,
                           bool in_upper, bool in_lower, bool raced)
{
    const int flags = O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    AUTO_CLOSE int upper = -1;
    AUTO_CLOSE int lower = -1;

    if (level->depth == MOST_DEPTH)
        return "its content lies too deep";
    if (in_upper)
        upper = openat(level->upper, path_name(path), O_RDONLY | flags);
    if (in_lower)
        lower = openat(level->lower, path_name(path), O_PATH | flags);
    if ((in_upper && upper < 0) || (in_lower && lower < 0))
        return strerror(errno);
    bool opaque = in_lower && (level->opaque || !in_upper || is_opaque(upper));

    scan_level(scan, &(struct level){upper, lower, opaque, path, level->depth + 1, raced});
    return NULL;
}

/* Returns why the entry is left out, or NULL. */
static const char *scan_entry(struct scan *scan, const struct level *level, const char *path)
{
    AUTO(change_free)
    struct change change = {xstrdup(path), .origin = NO_CHANGE, .layer = scan->layer};
    const char *name = path_name(path);
    struct stat upper, lower;

    if (strlen(path) >= PATH_MAX)
        return "its path is too long";
    if (node_inspect(&change.after, &upper, level->upper, name) < 0 ||
        node_inspect(&change.before, &lower, level->lower, name) < 0)
        return strerror(errno);
    bool in_upper = change.after.type == NODE_FOLDER, in_lower = change.before.type == NODE_FOLDER;

    bool touched = is_later(lower.st_ctim, scan->collection->began);
    /* A folder's times both move with its entries, and those are judged one by one. */
    bool moved = level->raced || (touched && is_later(lower.st_ctim, lower.st_mtim));

    change.raced = moved || (touched && (!in_lower || in_upper));
    const char *refusal = compare(scan, level, name, &change, &upper);

    if (refusal || !(in_upper || in_lower))
        return refusal;
    return descend(scan, level, path, in_upper, in_lower, moved);
}

/* Adds the names in `folder` that `except`, which may be -1, lacks. */
static int list_names(struct strings *names, int folder, int except)
{
    AUTO_CLOSEDIR DIR *listing = open_folder(folder, ".");
    struct stat status;

    while (listing) {
        errno = 0;
        const struct dirent *entry = next_entry(listing);

        if (!entry)
            return errno ? -1 : 0;
        if (except < 0 || fstatat(except, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            strings_add(names, entry->d_name);
    }
    return -1;
}

static char *path_at(const struct level *level, const char *name)
{
    return xasprintf("%s%s%s", level->path, *level->path ? "/" : "", name);
}

static bool is_ours(const struct scan *scan, const char *path, bool moving)
{
    const struct strings *results = &scan->collection->results;
    const char *name = path_name(path);

    for (size_t i = 0; i < results->count; i++)
        if (streq(path_under(results->items[i], scan->set->folder) ?: "", path))
            return true;
    return streq(name, SPARE_FILE) ||
           (moving && (streq(name, SPARE_FOLDER) || streq(name, SPARE_MARK)));
}

static void scan_level(struct scan *scan, const struct level *level)
{
    AUTO_FREE char *moving = level->upper < 0 ? NULL : read_link(level->upper, SPARE_MARK);
    AUTO(strings_free) struct strings names = {0};

    if (level->upper >= 0 && list_names(&names, level->upper, -1) < 0) {
        changeset_omit(scan->set, *level->path ? level->path : ".", strerror(errno));
        return;
    }
    if (level->opaque && list_names(&names, level->lower, level->upper) < 0)
        changeset_omit(scan->set, level->path, strerror(errno));
    if (moving) {
        AUTO_FREE char *path = path_at(level, moving);

        changeset_omit(scan->set, path, "it was being renamed when the run ended");
    }
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_at(level, names.items[i]);

        if (is_ours(scan, path, moving) || (moving && streq(names.items[i], moving)))
            continue;
        const char *refusal = scan_entry(scan, level, path);

        if (refusal)
            changeset_omit(scan->set, path, refusal);
    }
}

static char *common_folder(const struct collection *collection)
{
    char *folder = xstrdup(collection->count ? collection->layers[0].source : "/");

    for (size_t i = 1; i < collection->count; i++) {
        while (!path_under(collection->layers[i].source, folder)) {
            AUTO_FREE char *child = folder;

            folder = path_parent(child);
        }
    }
    return folder;
}

static int by_path(const void *one, const void *other)
{
    return path_order(((const struct change *)one)->path, ((const struct change *)other)->path);
}

void changes_scan(struct changeset *set, const struct collection *collection)
{
    struct scan scan = {collection, .set = set};

    set->folder = common_folder(collection);
    for (; scan.layer < collection->count; scan.layer++) {
        const struct layer *layer = &collection->layers[scan.layer];

        scan_level(&scan, &(struct level){layer->upper, layer->lower,
                                          .path = path_under(layer->source, set->folder)});
    }
    if (scan.count)
        qsort(scan.found, scan.count, sizeof(*scan.found), by_path);
    for (size_t i = 0; i < scan.count; i++) {
        const char *refusal = changeset_admit(set, &scan.found[i]);

        if (!refusal)
            continue;
        changeset_omit(set, scan.found[i].path, refusal);
        change_free(&scan.found[i]);
    }
    free(scan.found);
}
