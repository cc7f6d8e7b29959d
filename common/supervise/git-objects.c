#include "supervise/git-objects.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/extents.h"
#include "base/file.h"
#include "base/install.h"
#include "base/subprocess.h"
#include "base/tree.h"
#include "policy/types.h"

enum { SHA1_DIGITS = 40, SHA256_DIGITS = 64, FOLDER_DIGITS = 2 };

/* The length of the hexadecimal number at the start of `name`. */
static size_t digits_of(const char *name)
{
    return strspn(name, "0123456789abcdef");
}

static bool is_hash(size_t digits)
{
    return digits == SHA1_DIGITS || digits == SHA256_DIGITS;
}

/* git gc removes what a kill leaves under such a name. */
static char *temporary_name(void)
{
    return xasprintf("tmp_sbx_%08x", arc4random());
}

/* Objects are read-only, and can be read by whoever can read their folder. */
static void make_like_object(int file, const struct stat *folder)
{
    (void)!fchown(file, geteuid() ? (uid_t)-1 : folder->st_uid, folder->st_gid);
    (void)!fchmod(file, folder->st_mode & 0444);
}

/* A file that git has removed meanwhile gives ENOENT. */
static int copy_file(int from, const char *name, int to, const char *new_name,
                     const struct stat *model)
{
    AUTO_CLOSE int source = open_regular(from, name);
    AUTO(extents_free) struct extents extents = {0};
    struct stat status;

    if (source < 0 || fstat(source, &status) < 0 || extents_find(&extents, source, &status) < 0)
        return -1;
    AUTO_CLOSE int copy = openat(to, new_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);

    if (copy < 0)
        return -1;
    make_like_object(copy, model);
    return extents_copy(&extents, (uint64_t)status.st_size, source, -1, copy);
}

static int copy_loose(int from, int to, const char *name, const struct stat *model)
{
    if (faccessat(to, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    AUTO_FREE char *temporary = temporary_name();

    if (copy_file(from, name, to, temporary, model) == 0 &&
        rename_no_replace(to, temporary, name) == 0)
        return 0;
    const int number = errno;

    unlinkat(to, temporary, 0);
    errno = number;
    return number == EEXIST ? 0 : -1;
}

static int copy_loose_folder(const struct object_copier *copier, const char *name,
                             const struct stat *model)
{
    AUTO_CLOSE int from =
        openat(copier->from, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_CLOSE int to = -1;
    struct stat status;

    if (from < 0 || fstat(from, &status) < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : -1;
    /* Some file systems keep times to two seconds. */
    if (from_timespec(status.st_ctim) + 2 * SECOND < copier->last_began)
        return 0;
    AUTO(strings_free) struct strings names = list_folder(from, ".");
    int number = errno;

    for (size_t i = 0; i < names.count; i++) {
        const size_t digits = digits_of(names.items[i]);

        if (names.items[i][digits] || !is_hash(FOLDER_DIGITS + digits))
            continue;
        if (to < 0 &&
            (to = open_made_folder(copier->to, name, model->st_mode & ALLPERMS, model)) < 0)
            return -1;
        if (copy_loose(from, to, names.items[i], model) < 0 && errno != EINVAL &&
            (errno != ENOENT || faccessat(from, names.items[i], F_OK, AT_SYMLINK_NOFOLLOW) == 0))
            number = errno;
    }
    errno = number;
    return number ? -1 : 0;
}

/* Not the caller's PATH, which may lead into a folder that the sandbox writes to. */
static int index_pack(int folder, const char *pack, size_t digits, struct error *error)
{
    AUTO_FREE char *link = fd_path(folder, NULL), *path = read_link(AT_FDCWD, link);
    AUTO_FREE char *escaped = path_escape(path ?: ""), *grant = xasprintf("--rw=%s:/pack", escaped);
    AUTO_FREE char *runner = beside_this_tool("sbx-run");
    AUTO(capture_free) struct capture capture = {0};
    const char *const words[] = {runner,
                                 "--no-config",
                                 "--no-cwd",
                                 "--no-toolchains",
                                 "--show-secrets",
                                 "--allow-autorun",
                                 "--env=PATH=/usr/bin:/usr/local/bin:/bin",
                                 "--chdir=/pack",
                                 grant,
                                 "git",
                                 "index-pack",
                                 pack,
                                 digits == SHA256_DIGITS ? "--object-format=sha256" : NULL,
                                 NULL};

    if (subprocess_capture((struct subprocess){(char *const *)words, .is_detached = true}, 1 << 10,
                           NEVER, &capture, error) < 0)
        return -1;
    capture.errors[strcspn(capture.errors, "\n")] = '\0';
    return capture.status ? fail(error, "git index-pack has failed: %s", capture.errors) : 0;
}

static bool has_index(int folder, const char *stem)
{
    AUTO_FREE char *name = xasprintf("%s.idx", stem);

    return faccessat(folder, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Git sees a pack once it has an index, so that comes last. */
static int publish_pack(int staging, int to, const char *stem, const struct stat *model)
{
    static const char *const suffixes[] = {"promisor", "pack", "idx"};

    for (size_t i = 0; i < COUNT(suffixes); i++) {
        AUTO_FREE char *name = xasprintf("%s.%s", stem, suffixes[i]);
        AUTO_CLOSE int file = open_regular(staging, name);

        if (file < 0 && errno == ENOENT && i == 0)
            continue;
        if (file < 0 || fsync(file) < 0)
            return -1;
        make_like_object(file, model);
        if (renameat(staging, name, to, name) < 0)
            return -1;
    }
    return 0;
}

static int stage_pack(int from, int staging, int to, const char *stem, const struct stat *model,
                      struct error *error)
{
    AUTO_FREE char *pack = xasprintf("%s.pack", stem), *mark = xasprintf("%s.promisor", stem);

    if (copy_file(from, pack, staging, pack, model) < 0)
        return errno == ENOENT ? 0 : fail_errno(error, "cannot copy '%s'", pack);
    /* A partial clone needs this mark. */
    if (copy_file(from, mark, staging, mark, model) < 0 && errno != ENOENT)
        return fail_errno(error, "cannot copy '%s'", mark);
    if (index_pack(staging, pack, strlen(stem) - strlen("pack-"), error) < 0)
        return -1;
    /* The host may have got the same pack meanwhile. */
    if (has_index(to, stem))
        return 0;
    return publish_pack(staging, to, stem, model) < 0 ? fail_errno(error, "cannot add '%s'", pack)
                                                      : 0;
}

static int copy_pack(struct object_copier *copier, int from, const char *stem,
                     const struct stat *model, struct error *error)
{
    const mode_t mode = model->st_mode & ALLPERMS;
    AUTO_CLOSE int to = open_made_folder(copier->to, "pack", mode, model);
    AUTO_FREE char *temporary = temporary_name();

    if (to >= 0 && has_index(to, stem))
        return 0;
    AUTO_CLOSE int staging = to < 0 ? -1 : open_made_folder(to, temporary, S_IRWXU, model);
    int result = staging < 0 ? fail_errno(error, "cannot write to the repository")
                             : stage_pack(from, staging, to, stem, model, error);

    tree_remove(to, temporary);
    if (result < 0)
        strings_add(&copier->bad_packs, stem);
    return result;
}

static int copy_packs(struct object_copier *copier, const struct stat *model, struct error *error)
{
    AUTO_CLOSE int from =
        openat(copier->from, "pack", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    if (from < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : fail_errno(error, "cannot list the packs");
    AUTO(strings_free) struct strings names = list_folder(from, ".");
    int result = errno ? fail_errno(error, "cannot list the packs") : 0;

    for (size_t i = 0; i < names.count; i++) {
        const char *hash = after_prefix(names.items[i], "pack-");

        if (!hash || !is_hash(digits_of(hash)) || !streq(hash + digits_of(hash), ".idx"))
            continue;
        *strrchr(names.items[i], '.') = '\0';
        if (!strings_contain(&copier->bad_packs, names.items[i]) &&
            copy_pack(copier, from, names.items[i], model, error) < 0)
            result = -1;
    }
    return result;
}

int objects_copy(struct object_copier *copier, struct error *error)
{
    const usec_t began = clock_read(CLOCK_REALTIME);
    struct stat model;

    if (fstat(copier->to, &model) < 0)
        return fail_errno(error, "cannot examine the repository");
    AUTO(strings_free) struct strings names = list_folder(copier->from, ".");
    int result = errno ? fail_errno(error, "cannot list them") : 0;

    for (size_t i = 0; i < names.count; i++)
        if (strlen(names.items[i]) == FOLDER_DIGITS && digits_of(names.items[i]) == FOLDER_DIGITS &&
            copy_loose_folder(copier, names.items[i], &model) < 0)
            result = fail_errno(error, "cannot copy those in '%s'", names.items[i]);
    if (result == 0)
        copier->last_began = began;
    return copy_packs(copier, &model, error) < 0 ? -1 : result;
}
