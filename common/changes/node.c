#include "changes/node.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "base/file.h"
#include "changes/git-index.h"

const char *node_type_name(enum node_type type)
{
    static const char *const names[] = {NULL, "file", "folder", "link", "special"};

    return names[type];
}

int node_inspect(struct node *node, struct stat *status, int folder, const char *name)
{
    *node = (struct node){0};
    *status = (struct stat){0};
    if (folder < 0)
        return 0;
    if (fstatat(folder, name, status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    node->mode = status->st_mode & ACCESSPERMS;
    node->type = S_ISDIR(status->st_mode) ? NODE_FOLDER : NODE_SPECIAL;
    if (S_ISREG(status->st_mode)) {
        node->type = NODE_FILE;
        node->size = (uint64_t)status->st_size;
    } else if (S_ISLNK(status->st_mode)) {
        *node = (struct node){NODE_LINK, ACCESSPERMS, .target = read_link(folder, name)};
        return node->target ? 0 : -1;
    }
    return 0;
}

/* With no `sparse`, the file's holes choose the kind. */
static int hash_file(struct node *node, int folder, const char *path, const bool *sparse)
{
    AUTO_CLOSE int fd = open_regular(folder, path);
    AUTO(extents_free) struct extents extents = {0};
    struct stat status;

    node->hashed = false;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    if (sparse && !*sparse)
        extents_add(&extents, 0, (uint64_t)status.st_size);
    else if (extents_find(&extents, fd, &status) < 0)
        return -1;
    node->sparse = sparse ? *sparse : extents_have_holes(&extents, (uint64_t)status.st_size);
    node->hashed = digest_file(fd, &extents, node->sparse, &node->digest) == 0;
    return node->hashed ? 0 : -1;
}

int node_hash(struct node *node, int folder, const char *path)
{
    return hash_file(node, folder, path, NULL);
}

int node_hash_as(struct node *node, int folder, const char *path, bool sparse)
{
    return node->hashed && node->sparse == sparse ? 0 : hash_file(node, folder, path, &sparse);
}

void node_set_index(struct node *node, const char *data, size_t size, const struct strings *hidden)
{
    AUTO(git_index_free) struct git_index index = {0};

    node->indexed = git_index_parse(&index, data, size);
    if (node->indexed)
        node->index = git_index_digest(&index, hidden);
}

void node_read_index(struct node *node, int folder, const char *path, const struct strings *hidden)
{
    AUTO_CLOSE int fd = node->type == NODE_FILE ? open_regular(folder, path) : -1;
    size_t size = 0;
    AUTO_FREE char *data = fd < 0 ? NULL : read_all(fd, GIT_INDEX_MOST_BYTES, &size);

    if (data)
        node_set_index(node, data, size, hidden);
}

bool nodes_share_index(const struct node *one, const struct node *other)
{
    return one->indexed && other->indexed && digests_equal(&one->index, &other->index);
}

bool nodes_alike(const struct node *one, const struct node *other)
{
    return one->type == other->type && one->mode == other->mode && one->size == other->size &&
           (one->type != NODE_LINK || streq(one->target, other->target));
}

bool nodes_share_content(const struct node *one, const struct node *other)
{
    return one->hashed && other->hashed && one->sparse == other->sparse &&
           one->size == other->size && digests_equal(&one->digest, &other->digest);
}

void node_free(struct node *node)
{
    free(node->target);
    free(node->xattrs);
    *node = (struct node){0};
}
