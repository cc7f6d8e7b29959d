#include "cmd/image/share.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "cmd/image/cursor.h"
#include "cmd/image/key-set.h"

#define TEMPORARY "twin"

enum { DEEPEST = 64 };

struct sharing {
    int work;
    struct key_set taken; /* the source's files with several links: each may be used only once */
};

static size_t common_layers(const struct facts *facts, int folder)
{
    AUTO(facts_free) struct facts other = {0};
    struct error ignored;
    size_t count = 0;

    if (facts_read(&other, folder, &ignored) < 0)
        return 0;
    while (count < facts->chain.count && count < other.chain.count &&
           streq(facts->chain.items[count], other.chain.items[count]))
        count++;
    return count;
}

/* Takes no lock, which would block the image's removal. Its files are compared before use. */
static int open_nearest(const struct image_store *store, const struct facts *facts)
{
    AUTO(strings_free) struct strings stored = list_folder(store->fd, "images");
    size_t most = 0;
    int nearest = -1;

    for (size_t i = 0; i < stored.count; i++) {
        AUTO_FREE char *path = xasprintf("images/%s", stored.items[i]);
        AUTO_CLOSE int folder = openat(store->fd, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        size_t count = folder < 0 ? 0 : common_layers(facts, folder);

        if (count > most) {
            most = count;
            close_fd(&nearest);
            nearest = take_fd(&folder);
        }
    }
    return nearest;
}

static bool same_bytes(int one, int other)
{
    static char ours[CHUNK_SIZE], theirs[CHUNK_SIZE];
    ssize_t got;

    while ((got = read(one, ours, sizeof(ours))) > 0)
        if (read(other, theirs, sizeof(theirs)) != got || memcmp(ours, theirs, (size_t)got) != 0)
            return false;
    return got == 0;
}

/* Looks only for user.* attributes, since a security module labels every file. */
static bool has_attributes(int fd)
{
    char names[256];
    ssize_t length = flistxattr(fd, names, sizeof(names));

    return length > 0 ? memmem(names, (size_t)length, "user.", strlen("user.")) != NULL
                      : length < 0 && flistxattr(fd, NULL, 0) > 0;
}

/* False for a file with several links in its own image, since those must stay linked. */
static bool are_identical(struct sharing *sharing, int folder, int source, const char *name)
{
    const int flags = O_RDONLY | O_NOFOLLOW | O_CLOEXEC;
    struct stat ours, theirs;

    if (fstatat(folder, name, &ours, AT_SYMLINK_NOFOLLOW) < 0 ||
        fstatat(source, name, &theirs, AT_SYMLINK_NOFOLLOW) < 0 || ours.st_nlink != 1 ||
        ours.st_size == 0 || ours.st_size != theirs.st_size || ours.st_mode != theirs.st_mode ||
        ours.st_uid != theirs.st_uid || ours.st_gid != theirs.st_gid ||
        ours.st_mtime != theirs.st_mtime || ours.st_mtim.tv_nsec != theirs.st_mtim.tv_nsec)
        return false;
    if (theirs.st_nlink > 1 && key_set_has(&sharing->taken, theirs.st_ino))
        return false;
    if (theirs.st_nlink > 1)
        key_set_add(&sharing->taken, theirs.st_ino);
    AUTO_CLOSE int one = openat(folder, name, flags);
    AUTO_CLOSE int other = openat(source, name, flags);

    return one >= 0 && other >= 0 && !has_attributes(one) && !has_attributes(other) &&
           same_bytes(one, other);
}

static void share_folder(struct sharing *sharing, int parent, int source_parent, const char *name,
                         unsigned depth)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    AUTO_CLOSE int source = depth < DEEPEST ? openat(source_parent, name, flags) : -1;
    AUTO(cursor_leave) struct cursor cursor = {.fd = -1};

    if (source < 0 || cursor_enter(&cursor, openat(parent, name, flags)) < 0)
        return;
    AUTO_CLOSEDIR DIR *listing = open_folder(source, ".");

    for (const struct dirent *entry; listing && (entry = next_entry(listing));) {
        if (entry->d_type == DT_DIR)
            share_folder(sharing, cursor.fd, source, entry->d_name, depth + 1);
        if (entry->d_type == DT_REG && are_identical(sharing, cursor.fd, source, entry->d_name) &&
            linkat(source, entry->d_name, sharing->work, TEMPORARY, 0) == 0 &&
            renameat(sharing->work, TEMPORARY, cursor.fd, entry->d_name) < 0)
            unlinkat(sharing->work, TEMPORARY, 0);
    }
}

void share_files(const struct image_store *store, const struct facts *facts, int root, int work)
{
    AUTO_CLOSE int image = open_nearest(store, facts);
    AUTO_CLOSE int source =
        image < 0 ? -1 : openat(image, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct sharing sharing = {.work = work};

    if (source >= 0)
        share_folder(&sharing, root, source, ".", 0);
    key_set_free(&sharing.taken);
}
