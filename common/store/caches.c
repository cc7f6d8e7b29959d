#include "store/caches.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/atomic-file.h"
#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"
#include "state/owner.h"
#include "store/merge.h"

#define OWN "own"

/* A trim may remove the entry while we wait for its lock. */
static int lock_entry(const char *path)
{
    for (;;) {
        AUTO_CLOSE int entry = open_made_folder(AT_FDCWD, path, S_IRWXU, NULL);
        struct stat locked, named;

        if (entry < 0 || TEMP_FAILURE_RETRY(flock(entry, LOCK_SH)) < 0 || fstat(entry, &locked) < 0)
            return -1;
        if (stat(path, &named) == 0 && named.st_ino == locked.st_ino)
            return take_fd(&entry);
    }
}

static int check_record(struct kept_caches *caches, struct error *error)
{
    const struct stored *stored = &caches->stored;
    AUTO(stored_free) struct stored old = STORED_NONE;
    AUTO_CLOSE int file = openat(stored->fd, STORED_RECORD, O_RDONLY | O_CLOEXEC);
    int result = stored_read(&old, file);

    if (result > 0)
        return fail(error, "'%s' needs a newer sbx", stored->path);
    caches->is_new = result < 0;
    AUTO_FREE char *text = caches->is_new ? stored_format(stored) : NULL;

    if (text && atomic_write(stored->fd, NULL, STORED_RECORD, 0600, text, strlen(text)) < 0)
        return fail_errno(error, "cannot write in '%s'", stored->path);
    stored_set_ended(stored);
    return 0;
}

static int open_entry(struct kept_caches *caches, const char *project, struct error *error)
{
    struct stored *stored = &caches->stored;
    AUTO_FREE char *folder = NULL, *name = kept_caches_name(project, stored->has_subordinate_ids);
    AUTO_CLOSE int parent = store_open_part(CACHES_PART, &folder, error);

    if (parent < 0)
        return -1;
    if (!name)
        return fail_errno(error, "cannot examine '%s'", project);
    snprintf(stored->id, sizeof(stored->id), "%s", name);
    stored->cwd = xstrdup(project);
    strings_add(&stored->sources, project);
    stored->began = clock_read(CLOCK_REALTIME);
    stored->path = path_join(folder, name);
    if ((stored->fd = lock_entry(stored->path)) < 0 ||
        (stored->layers = openat(stored->fd, ".", O_PATH | O_CLOEXEC)) < 0 ||
        (caches->own = open_made_folder(stored->fd, OWN, S_IRWXU, NULL)) < 0)
        return fail_errno(error, "cannot write in '%s'", folder);
    return check_record(caches, error);
}

static void release(struct kept_caches *caches)
{
    while (caches->layer_count)
        close_fd(&caches->layers[--caches->layer_count].fd);
    close_fd(&caches->own);
    stored_free(&caches->stored);
}

int kept_caches_open(struct kept_caches *caches, const char *project, bool has_subordinate_ids,
                     struct error *error)
{
    caches->stored.has_subordinate_ids = has_subordinate_ids;
    if (open_entry(caches, project, error) == 0)
        return 0;
    release(caches);
    return -1;
}

char *kept_caches_own(const struct kept_caches *caches, const char *name, mode_t type)
{
    const mode_t mode = S_ISDIR(type) ? 0755 : 0644;

    /* An earlier run, or the caller's umask, may have closed it. */
    if (fchmodat(caches->own, name, mode, 0) < 0 &&
        (((S_ISDIR(type) ? mkdirat(caches->own, name, mode) : mknodat(caches->own, name, type, 0)) <
              0 &&
          errno != EEXIST) ||
         fchmodat(caches->own, name, mode, 0) < 0))
        return NULL;
    return xasprintf("%s/" OWN "/%s", caches->stored.path, name);
}

static int compare_numbers(const void *one, const void *other)
{
    return strverscmp(*(char *const *)one, *(char *const *)other);
}

/* The names of the layers, oldest first. */
static struct strings list_layers(int entry)
{
    struct strings names = list_folder(entry, ".");

    for (size_t i = names.count; i-- > 0;)
        if (strspn(names.items[i], "0123456789") != strlen(names.items[i]))
            strings_remove(&names, i);
    if (names.count)
        qsort(names.items, names.count, sizeof(*names.items), compare_numbers);
    return names;
}

static int lock_layer(int entry, const char *name, int operation)
{
    AUTO_CLOSE int layer = open_made_folder(entry, name, S_IRWXU, NULL);

    return layer < 0 || flock(layer, operation | LOCK_NB) < 0 ? -1 : take_fd(&layer);
}

static bool has_entries(int parent, const char *name)
{
    AUTO_CLOSEDIR DIR *listing = open_folder(parent, name);

    return listing ? next_entry(listing) != NULL : errno != ENOENT;
}

/* The caches to which the layer has changes. */
static struct strings list_changed(int layer)
{
    struct strings names = list_folder(layer, ".");

    for (size_t i = names.count; i-- > 0;)
        if (strchr(names.items[i], '.') || !has_entries(layer, names.items[i]))
            strings_remove(&names, i);
    return names;
}

struct merging {
    int upper, lower;
    bool is_bottom; /* `lower` lies directly on the host's caches */
    struct strings names;
};

static int merge_changed(void *context, struct error *error)
{
    const struct merging *merging = context;

    for (size_t i = 0; i < merging->names.count; i++) {
        AUTO_CLOSE int from = open_made_folder(merging->upper, merging->names.items[i], 0755, NULL);
        AUTO_CLOSE int to = open_made_folder(merging->lower, merging->names.items[i], 0755, NULL);

        if (from < 0 || to < 0 || layer_merge(from, to, merging->is_bottom) < 0)
            return fail_errno(error, "cannot merge the layers");
    }
    return 0;
}

/* Returns whether `upper` is empty now. Go makes its folders read-only, so this needs the owner. */
static bool merge_down(const struct kept_caches *caches, int upper, int lower, bool is_bottom)
{
    struct merging merging = {upper, lower, is_bottom, list_changed(upper)};
    struct error ignored;
    bool is_empty = !merging.names.count ||
                    (lower >= 0 && run_as_owner(caches->stored.has_subordinate_ids, merge_changed,
                                                &merging, &ignored) == 0);

    strings_free(&merging.names);
    return is_empty;
}

/* Merges each run of unused layers into its oldest, and removes the rest from `names`. The newest
 * layer's folders are left for this run to use. Returns the number for this run's layer. */
static unsigned merge_unused(const struct kept_caches *caches, struct strings *names)
{
    AUTO_CLOSE int lower = -1;
    unsigned next = 0;

    for (size_t i = 0; i < names->count; i++) {
        AUTO_CLOSE int layer = lock_layer(caches->stored.fd, names->items[i], LOCK_EX);

        next = (unsigned)strtoul(names->items[i], NULL, 10);
        if (layer < 0 || i == 0 || !merge_down(caches, layer, lower, i == 1)) {
            close_fd(&lower);
            lower = take_fd(&layer);
            next++;
            continue;
        }
        if (i + 1 < names->count)
            tree_remove(caches->stored.fd, names->items[i]);
        strings_remove(names, i--);
    }
    return next;
}

static bool take_layer(struct kept_caches *caches, unsigned number, int operation)
{
    AUTO_FREE char *name = xasprintf("%u", number);
    int fd = lock_layer(caches->stored.fd, name, operation);

    if (fd >= 0)
        caches->layers[caches->layer_count++] = (struct cache_layer){number, fd};
    return fd >= 0;
}

static int choose_layers(struct kept_caches *caches)
{
    if (TEMP_FAILURE_RETRY(flock(caches->own, LOCK_EX)) < 0)
        return -1;
    AUTO_CLOSE int bottom = open_made_folder(caches->stored.fd, "0", S_IRWXU, NULL);
    AUTO(strings_free) struct strings names = list_layers(caches->stored.fd);
    bool has_own = bottom >= 0 && take_layer(caches, merge_unused(caches, &names), LOCK_EX);

    /* The oldest layer holds the most, so it always gets a place. */
    for (size_t i = names.count; has_own && i-- > 0;)
        if (i == 0 || caches->layer_count < MOST_LOWER_LAYERS)
            take_layer(caches, (unsigned)strtoul(names.items[i], NULL, 10), LOCK_SH);
    flock(caches->own, LOCK_UN);
    return has_own ? 0 : -1;
}

struct layer_plan *kept_caches_layer(struct kept_caches *caches, const char *name)
{
    if (!caches->layer_count && choose_layers(caches) < 0)
        return NULL;
    const struct cache_layer *own = &caches->layers[0];
    AUTO_FREE char *work = xasprintf("%s.work", name);
    AUTO_CLOSE int upper_fd = open_made_folder(own->fd, name, 0755, NULL);
    AUTO_CLOSE int work_fd = open_made_folder(own->fd, work, S_IRWXU, NULL);

    /* The kernel refuses a work folder that a volatile overlay has used. */
    if (upper_fd < 0 || work_fd < 0 || fchmod(upper_fd, 0755) < 0 ||
        tree_remove(work_fd, "work") < 0)
        return NULL;
    struct layer_plan *plan = xcalloc(1, sizeof(*plan));

    plan->store = xstrdup(caches->stored.path);
    plan->upper = xasprintf("%u/%s", own->number, name);
    plan->work = xasprintf("%u/%s", own->number, work);
    for (size_t i = 1; i < caches->layer_count; i++)
        if (has_entries(caches->layers[i].fd, name))
            strings_push(&plan->lowers, xasprintf("%u/%s", caches->layers[i].number, name));
    /* What was fetched before the host had this cache. */
    if (has_entries(caches->own, name))
        strings_push(&plan->lowers, xasprintf(OWN "/%s", name));
    return plan;
}

void kept_caches_close(struct kept_caches *caches)
{
    if (!caches->stored.path)
        return;
    if (caches->is_too_large && flock(caches->stored.fd, LOCK_EX | LOCK_NB) == 0)
        stored_remove(&caches->stored);
    else
        kept_caches_trim(&caches->stored, caches->is_new);
    release(caches);
}
