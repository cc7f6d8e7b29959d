#include "changes/file-info.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "base/file.h"
#include "changes/git-index.h"

const char *file_type_name(enum file_type type)
{
    static const char *const names[] = {NULL, "file", "folder", "link", "special"};

    return names[type];
}

int file_info_inspect(struct file_info *info, struct stat *status, int folder, const char *name)
{
    *info = (struct file_info){0};
    *status = (struct stat){0};
    if (folder < 0)
        return 0;
    if (fstatat(folder, name, status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    info->mode = status->st_mode & ACCESSPERMS;
    info->type = S_ISDIR(status->st_mode) ? TYPE_FOLDER : TYPE_SPECIAL;
    if (S_ISREG(status->st_mode)) {
        info->type = TYPE_FILE;
        info->size = (uint64_t)status->st_size;
    } else if (S_ISLNK(status->st_mode)) {
        *info = (struct file_info){TYPE_LINK, ACCESSPERMS, .target = read_link(folder, name)};
        return info->target ? 0 : -1;
    }
    return 0;
}

/* If `sparse` is NULL, the hash is sparse if the file has holes. */
static int hash_file(struct file_info *info, int folder, const char *path, const bool *sparse)
{
    AUTO_CLOSE int fd = open_regular(folder, path);
    AUTO(extents_free) struct extents extents = {0};
    struct stat status;

    info->hashed = false;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    if (sparse && !*sparse)
        extents_add(&extents, 0, (uint64_t)status.st_size);
    else if (extents_find(&extents, fd, &status) < 0)
        return -1;
    info->sparse = sparse ? *sparse : extents_have_holes(&extents, (uint64_t)status.st_size);
    info->hashed = digest_file(fd, &extents, info->sparse, &info->digest) == 0;
    return info->hashed ? 0 : -1;
}

int file_info_hash(struct file_info *info, int folder, const char *path)
{
    return hash_file(info, folder, path, NULL);
}

int file_info_hash_as(struct file_info *info, int folder, const char *path, bool sparse)
{
    return info->hashed && info->sparse == sparse ? 0 : hash_file(info, folder, path, &sparse);
}

void file_info_set_index(struct file_info *info, const char *data, size_t size,
                         const struct strings *hidden)
{
    AUTO(git_index_free) struct git_index index = {0};

    info->indexed = git_index_parse(&index, data, size);
    if (info->indexed)
        info->index = git_index_digest(&index, hidden);
}

void file_info_read_index(struct file_info *info, int folder, const char *path,
                          const struct strings *hidden)
{
    AUTO_CLOSE int fd = info->type == TYPE_FILE ? open_regular(folder, path) : -1;
    size_t size = 0;
    AUTO_FREE char *data = fd < 0 ? NULL : read_all(fd, GIT_INDEX_MOST_BYTES, &size);

    if (data)
        file_info_set_index(info, data, size, hidden);
}

bool files_share_index(const struct file_info *one, const struct file_info *other)
{
    return one->indexed && other->indexed && digests_equal(&one->index, &other->index);
}

bool files_alike(const struct file_info *one, const struct file_info *other)
{
    return one->type == other->type && one->mode == other->mode && one->size == other->size &&
           (one->type != TYPE_LINK || streq(one->target, other->target));
}

bool files_share_content(const struct file_info *one, const struct file_info *other)
{
    return one->hashed && other->hashed && one->sparse == other->sparse &&
           one->size == other->size && digests_equal(&one->digest, &other->digest);
}

void file_info_free(struct file_info *info)
{
    free(info->target);
    free(info->xattrs);
    *info = (struct file_info){0};
}
