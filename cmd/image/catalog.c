#include "cmd/image/catalog.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/nearest.h"
#include "base/path.h"
#include "state/cache.h"

static struct catalog_entry *entry_for(const struct catalog *catalog, const struct digest_text *id)
{
    for (size_t i = 0; i < catalog->count; i++)
        if (streq(catalog->items[i].id.text, id->text))
            return &catalog->items[i];
    return NULL;
}

/* Takes no lock on the image, since a listing would then make a removal fail. */
static void add_image(struct catalog *catalog, const struct image_store *store, const char *hex)
{
    AUTO_FREE char *path = xasprintf("images/%s", hex);
    AUTO_CLOSE int folder = openat(store->fd, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct catalog_entry entry = {0};
    struct error ignored;

    if (folder < 0 || !store_parse_id(hex, &entry.id))
        return;
    entry.damaged = facts_read(&entry.facts, folder, &ignored) < 0;
    if (entry.damaged)
        facts_free(&entry.facts);
    if (entry.damaged && faccessat(store->fd, path, F_OK, 0) < 0)
        return;
    catalog->items = array_grow(catalog->items, catalog->count, sizeof(entry));
    catalog->items[catalog->count++] = entry;
}

static int compare_entries(const void *one, const void *other)
{
    const struct catalog_entry *a = one, *b = other;

    if (!a->names.count != !b->names.count)
        return a->names.count ? -1 : 1;
    return (a->names.count ? strcmp(a->names.items[0], b->names.items[0]) : 0)
               ?: strcmp(a->id.text, b->id.text);
}

int catalog_read(struct catalog *catalog, const struct image_store *store, struct error *error)
{
    AUTO(strings_free) struct strings names = list_folder(store->fd, "names");
    int cause = errno;
    AUTO(strings_free) struct strings images = list_folder(store->fd, "images");

    /* If the names could not be listed, prune would take every image for unnamed. */
    errno = cause ?: errno;
    if (errno && errno != ENOENT)
        return fail_errno(error, "cannot list the store '%s'", store->path);
    for (size_t i = 0; i < images.count; i++)
        add_image(catalog, store, images.items[i]);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *link = xasprintf("names/%s", names.items[i]);
        struct digest_text id;
        struct catalog_entry *entry =
            store_read_link(store, link, &id) ? entry_for(catalog, &id) : NULL;

        if (entry) {
            strings_add(&entry->links, link);
            strings_push(&entry->names, store_entry_name(names.items[i]));
        }
    }
    if (catalog->count)
        qsort(catalog->items, catalog->count, sizeof(*catalog->items), compare_entries);
    return 0;
}

void catalog_free(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->count; i++) {
        strings_free(&catalog->items[i].links);
        strings_free(&catalog->items[i].names);
        facts_free(&catalog->items[i].facts);
    }
    free(catalog->items);
    *catalog = (struct catalog){0};
}

const struct catalog_entry *catalog_find(const struct catalog *catalog,
                                         const struct image_store *store, const char *text,
                                         char **link, struct error *error)
{
    AUTO(strings_free) struct strings known = {0};
    struct digest_text id;

    if (store_find(store, text, NAME_FOR_ALL, &id, link) && entry_for(catalog, &id))
        return entry_for(catalog, &id);
    fail(error, "no image '%s' is stored", text);
    for (size_t i = 0; i < catalog->count; i++)
        for (size_t j = 0; j < catalog->items[i].names.count; j++)
            strings_add(&known, catalog->items[i].names.items[j]);
    suggest_nearest(error, text, &known, "");
    return NULL;
}

/* The caller holds the lock on names. Removes the names first, so that none is left dangling. Then
 * moves the image to work/ for the sweep, which needs no free disk space. Fails with EWOULDBLOCK if
 * the image is in use. */
static int take_out(const struct image_store *store, const struct catalog_entry *entry)
{
    AUTO_FREE char *path = xasprintf("images/%s", entry->id.text);
    AUTO_CLOSE int folder = openat(store->fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (folder < 0 || flock(folder, LOCK_EX | LOCK_NB) < 0)
        return -1;
    for (size_t i = 0; i < entry->links.count; i++)
        if (unlinkat(store->fd, entry->links.items[i], 0) < 0)
            return -1;
    AUTO_FREE char *trash = xasprintf("work/%.12s-%ju", entry->id.text, (uintmax_t)now());

    return renameat(store->fd, path, store->fd, trash);
}

static void drop_dead_links(const struct image_store *store, const char *folder)
{
    AUTO(strings_free) struct strings entries = list_folder(store->fd, folder);

    for (size_t i = 0; i < entries.count; i++) {
        AUTO_FREE char *link = xasprintf("%s/%s", folder, entries.items[i]);
        struct digest_text id = {0};
        AUTO_FREE char *path =
            store_read_link(store, link, &id) ? xasprintf("images/%s", id.text) : NULL;

        if (!path || (faccessat(store->fd, path, F_OK, 0) < 0 && errno == ENOENT))
            unlinkat(store->fd, link, 0);
    }
}

/* A run holds the image whose disk it makes or uses, so none of these is in use. */
static void drop_dead_disks(const struct image_store *store)
{
    AUTO_FREE char *path = cache_find(IMAGE_DISKS);
    AUTO_CLOSEDIR DIR *disks = path ? open_folder(AT_FDCWD, path) : NULL;

    for (const struct dirent *disk; disks && (disk = next_entry(disks));) {
        AUTO_FREE char *image =
            xasprintf("images/%.*s", (int)strcspn(disk->d_name, "-"), disk->d_name);
        struct digest_text id;

        if (store_parse_id(path_name(image), &id) && faccessat(store->fd, image, F_OK, 0) < 0 &&
            errno == ENOENT)
            unlinkat(dirfd(disks), disk->d_name, 0);
    }
}

static int remove_locked(const struct image_store *store, const char *text, struct error *error)
{
    AUTO(catalog_free) struct catalog catalog = {0};
    AUTO_FREE char *link = NULL;

    if (catalog_read(&catalog, store, error) < 0)
        return -1;
    const struct catalog_entry *entry = catalog_find(&catalog, store, text, &link, error);

    if (!entry)
        return -1;
    int result =
        link && entry->links.count > 1 ? unlinkat(store->fd, link, 0) : take_out(store, entry);

    if (result < 0 && errno == EWOULDBLOCK)
        return fail(error, "'%s' is in use, so it stays; sbx-ls shows what runs", text);
    return result < 0 ? fail_errno(error, "cannot remove '%s'", text) : 0;
}

static int prune_locked(const struct image_store *store, bool all, struct strings *removed,
                        struct error *error)
{
    AUTO(catalog_free) struct catalog catalog = {0};

    if (catalog_read(&catalog, store, error) < 0)
        return -1;
    for (size_t i = 0; i < catalog.count; i++) {
        const struct catalog_entry *entry = &catalog.items[i];

        if (entry->links.count && !all)
            continue;
        if (take_out(store, entry) == 0)
            strings_push(removed, xasprintf("sha256:%s", entry->id.text));
        else if (errno != EWOULDBLOCK)
            return fail_errno(error, "cannot remove %.12s", entry->id.text);
    }
    return 0;
}

static void end_removal(const struct image_store *store, int *lock)
{
    drop_dead_links(store, "names");
    drop_dead_links(store, "paths");
    close_fd(lock);
    store_sweep(store);
    store_drop_lone_blobs(store);
    drop_dead_disks(store);
}

int catalog_remove(const struct image_store *store, const char *text, struct error *error)
{
    int lock = store_lock(store, STORE_NAMES, error);

    if (lock < 0)
        return -1;
    int result = remove_locked(store, text, error);

    end_removal(store, &lock);
    return result;
}

int catalog_prune(const struct image_store *store, bool all, struct strings *removed,
                  struct error *error)
{
    int lock = store_lock(store, STORE_NAMES, error);

    if (lock < 0)
        return -1;
    int result = prune_locked(store, all, removed, error);

    end_removal(store, &lock);
    return result;
}
