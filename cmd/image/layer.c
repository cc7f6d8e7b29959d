#include "cmd/image/layer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/tree.h"
#include "cmd/image/tarball.h"
#include "cmd/image/whiteout.h"

#define WHITEOUT ".wh."
#define OPAQUE ".wh..wh..opq"

enum { BLOCK = 4096, NOBODY = 65534 };

struct layer {
    struct unpacking *unpacking;
    struct tarball tarball;
    struct cursor cursor;
    struct key_set fresh;

    /* The entry that is being made in the cursor's folder. */
    struct archive_entry *entry;
    const char *path, *name;
};

static void layer_close(struct layer *layer)
{
    tarball_close(&layer->tarball);
    cursor_leave(&layer->cursor);
    key_set_free(&layer->fresh);
}

/* Ignores failures: some file systems have no extended attributes, or little room for them. */
static void set_attributes(struct archive_entry *entry, int fd)
{
    const char *name;
    const void *value;
    size_t size;

    archive_entry_xattr_reset(entry);
    while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK)
        if (after_prefix(name, "user.") && !after_prefix(name, "user.overlay."))
            fsetxattr(fd, name, value, size, 0);
}

static unsigned usable_id(la_int64_t id)
{
    return id >= 0 && id < UINT32_MAX ? (unsigned)id : NOBODY;
}

/* Falls back to NOBODY, since a user namespace may not map the id. */
static int set_owner(const struct layer *layer)
{
    uid_t uid = usable_id(archive_entry_uid(layer->entry));
    gid_t gid = usable_id(archive_entry_gid(layer->entry));
    int folder = layer->cursor.fd;

    if (!layer->unpacking->has_owners ||
        fchownat(folder, layer->name, uid, gid, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    return errno == EINVAL ? fchownat(folder, layer->name, NOBODY, NOBODY, AT_SYMLINK_NOFOLLOW)
                           : -1;
}

static int set_owner_and_time(const struct layer *layer)
{
    struct timespec time = {archive_entry_mtime(layer->entry),
                            archive_entry_mtime_nsec(layer->entry)};

    if (set_owner(layer) < 0)
        return -1;
    return utimensat(layer->cursor.fd, layer->name, (struct timespec[]){time, time},
                     AT_SYMLINK_NOFOLLOW);
}

static int make_room(struct layer *layer)
{
    /* The cursor's cached path may lead through what is removed, so invalidate it. */
    layer->cursor.path[0] = '\0';
    return tree_remove(layer->cursor.fd, layer->name);
}

static int fill_file(struct layer *layer, int fd, struct error *error)
{
    off_t size = archive_entry_size(layer->entry), offset, end = 0;
    const void *data;
    size_t length;
    int result;

    while ((result = tarball_read(&layer->tarball, &data, &length, &offset, error)) > 0) {
        if (offset < 0 || offset > size || (off_t)length > size - offset)
            return fail(error, "it holds more than its header says");
        if ((offset != end && lseek(fd, offset, SEEK_SET) < 0) || write_all(fd, data, length) < 0)
            return fail_errno(error, "cannot write it to the store");
        end = offset + (off_t)length;
    }
    if (result == 0 && end < size && ftruncate(fd, size) < 0)
        return fail_errno(error, "cannot write it to the store");
    return result;
}

static int make_file(struct layer *layer, struct error *error)
{
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    mode_t mode = archive_entry_perm(layer->entry) & ACCESSPERMS;
    AUTO_CLOSE int fd = openat(layer->cursor.fd, layer->name, flags, mode | S_IWUSR);

    if (fd < 0 && errno == EEXIST && make_room(layer) == 0)
        fd = openat(layer->cursor.fd, layer->name, flags, mode | S_IWUSR);
    if (fd < 0)
        return fail_errno(error, "cannot make it");
    if (fill_file(layer, fd, error) < 0)
        return -1;
    set_attributes(layer->entry, fd);
    if ((!(mode & S_IWUSR) && fchmod(fd, mode) < 0) || set_owner_and_time(layer) < 0)
        return fail_errno(error, "cannot set its mode, owner or time");
    layer->unpacking->size += (uint64_t)archive_entry_size(layer->entry);
    return 0;
}

/* The owner always gets read and search permission, or nothing could be unpacked inside. */
static int make_folder(struct layer *layer)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    mode_t mode = (archive_entry_perm(layer->entry) & ~(mode_t)S_ISUID) | S_IRUSR | S_IXUSR;
    int parent = layer->cursor.fd;

    if (mkdirat(parent, layer->name, S_IRWXU) < 0 && errno != EEXIST)
        return -1;
    AUTO_CLOSE int fd = openat(parent, layer->name, flags);

    if (fd < 0 && make_room(layer) == 0 && mkdirat(parent, layer->name, S_IRWXU) == 0)
        fd = openat(parent, layer->name, flags);
    if (fd < 0)
        return -1;
    if (archive_entry_xattr_count(layer->entry) && fchmod(fd, S_IRWXU) == 0)
        set_attributes(layer->entry, fd);
    return fchmod(fd, mode) < 0 ? -1 : set_owner_and_time(layer);
}

static int make_hard_link(struct layer *layer, const char *spelled, struct error *error)
{
    AUTO_FREE char *target = tarball_path(spelled);
    const char *name;

    if (!target)
        return fail(error, "it is a hard link to '%.300s', outside the root", spelled);
    if (streq(target, layer->path))
        return 0;
    AUTO_FREE char *above = split_path(target, &name);
    AUTO_CLOSE int folder = open_in_root(layer->cursor.root, above, 0);
    int parent = layer->cursor.fd;

    if (folder >= 0 && (linkat(folder, name, parent, layer->name, 0) == 0 ||
                        (errno == EEXIST && make_room(layer) == 0 &&
                         linkat(folder, name, parent, layer->name, 0) == 0)))
        return 0;
    /* The target is a device, which was left out. */
    if (errno == ENOENT && after_prefix(target, "dev/"))
        return 0;
    return fail_errno(error, "cannot link it to '%.300s'", spelled);
}

static int make_special(struct layer *layer, mode_t type)
{
    const char *target = archive_entry_symlink(layer->entry) ?: "";
    mode_t mode = archive_entry_perm(layer->entry) & ACCESSPERMS;
    int parent = layer->cursor.fd;

    if (faccessat(parent, layer->name, F_OK, AT_SYMLINK_NOFOLLOW) == 0 && make_room(layer) < 0)
        return -1;
    if (type != AE_IFLNK && type != AE_IFIFO)
        return 0;
    int made = type == AE_IFLNK ? symlinkat(target, parent, layer->name)
                                : mkfifoat(parent, layer->name, mode);

    return made < 0 ? -1 : set_owner_and_time(layer);
}

static int enter_folder(struct layer *layer, const char *folder, struct error *error)
{
    struct unpacking *unpacking = layer->unpacking;
    uint64_t allowed = (unpacking->limit - unpacking->used) / BLOCK, left = allowed;

    if (cursor_move(&layer->cursor, folder, &left) < 0)
        return errno == E2BIG ? ingest_too_large(unpacking->limit, error)
                              : fail_errno(error, "cannot make its folder");
    unpacking->used += (allowed - left) * BLOCK;
    return 0;
}

static int make_entry(struct layer *layer, const char *folder, struct error *error)
{
    const char *linked = archive_entry_hardlink(layer->entry);
    mode_t type = archive_entry_filetype(layer->entry);

    if (enter_folder(layer, folder, error) < 0)
        return -1;
    if (layer->unpacking->has_lower)
        whiteout_exempt(&layer->fresh, &layer->cursor, layer->name);
    if (linked)
        return make_hard_link(layer, linked, error);
    if (type == AE_IFREG)
        return make_file(layer, error);
    if ((type == AE_IFDIR ? make_folder(layer) : make_special(layer, type)) < 0)
        return fail_errno(error, "cannot make it");
    return 0;
}

/* If the whiteout's folder has become a file or a link, its target is gone already. */
static int white_out(struct layer *layer, const char *folder, struct error *error)
{
    const char *name = streq(layer->name, OPAQUE) ? NULL : layer->name + strlen(WHITEOUT);

    if (name && (!*name || streq(name, ".") || streq(name, "..")))
        return fail(error, "it is a whiteout that names no file");
    if (!layer->unpacking->has_lower)
        return 0;
    int fd = open_in_root(layer->cursor.root, folder, RESOLVE_NO_SYMLINKS);

    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP))
        return 0;
    if (cursor_enter(&layer->cursor, fd) < 0 ||
        whiteout_apply(&layer->fresh, &layer->cursor, name) < 0)
        return fail_errno(error, "cannot apply it");
    return 0;
}

static int charge(struct layer *layer, struct error *error)
{
    struct unpacking *unpacking = layer->unpacking;
    uint64_t size = (uint64_t)archive_entry_size(layer->entry);

    unpacking->used += BLOCK;
    if (unpacking->used > unpacking->limit || size > unpacking->limit - unpacking->used)
        return ingest_too_large(unpacking->limit, error);
    unpacking->used += size;
    return 0;
}

static int apply_entry(struct layer *layer, struct error *error)
{
    AUTO_FREE char *path = tarball_path(archive_entry_pathname(layer->entry));

    if (!path)
        return fail(error, "its path has '..', which could lead outside the root");
    if (strlen(path) >= PATH_MAX)
        return fail(error, "its path is longer than %d bytes", PATH_MAX - 1);
    if (count_parts(path) > MOST_PARTS)
        return fail(error, "it is more than %d folders deep", MOST_PARTS);
    AUTO_FREE char *folder = split_path(path, &layer->name);

    layer->path = path;
    if (charge(layer, error) < 0)
        return -1;
    /* Skip the root itself, and aufs's bookkeeping files. */
    if (!*path || (after_prefix(path, WHITEOUT WHITEOUT) && !streq(path, OPAQUE)))
        return 0;
    if (after_prefix(layer->name, WHITEOUT))
        return white_out(layer, folder, error);
    return make_entry(layer, folder, error);
}

int layer_apply(struct unpacking *unpacking, const struct descriptor *descriptor, int fd,
                struct digest_text *digest, struct error *error)
{
    enum { ENTRIES_A_REPORT = 64 };
    AUTO(layer_close)
    struct layer layer = {.unpacking = unpacking, .cursor = {.root = unpacking->root, .fd = -1}};
    int result;

    if (tarball_open(&layer.tarball, fd, unpacking->limit, error) < 0)
        return -1;
    for (size_t i = 0; (result = tarball_next(&layer.tarball, &layer.entry, error)) > 0; i++) {
        if (apply_entry(&layer, error) < 0)
            return error_context(error, "'%.300s'", archive_entry_pathname(layer.entry));
        if (i % ENTRIES_A_REPORT == 0)
            unpacking->ingest->choices.progress("unpacking", descriptor->id.text,
                                                (uint64_t)lseek(fd, 0, SEEK_CUR), descriptor->size);
    }
    unpacking->has_lower = true;
    return result < 0 ? -1 : tarball_finish(&layer.tarball, !unpacking->has_digests, digest, error);
}
