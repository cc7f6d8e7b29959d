#include "changes/node.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/path.h"
#include "base/strings.h"

enum { CONFINED = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS };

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

int node_hash(struct node *node, int folder, const char *path)
{
    AUTO_CLOSE int fd = open_regular(folder, path);

    node->hashed = fd >= 0 && digest_file(fd, &node->digest) == 0;
    return node->hashed ? 0 : -1;
}

bool nodes_alike(const struct node *one, const struct node *other)
{
    return one->type == other->type && one->mode == other->mode && one->size == other->size &&
           (one->type != NODE_LINK || streq(one->target, other->target));
}

bool nodes_share_content(const struct node *one, const struct node *other)
{
    return one->hashed && other->hashed && digests_equal(&one->digest, &other->digest);
}

bool nodes_equal(const struct node *one, const struct node *other)
{
    return nodes_alike(one, other) && (one->type != NODE_FILE || nodes_share_content(one, other));
}

void node_free(struct node *node)
{
    free(node->target);
    *node = (struct node){0};
}

int open_regular(int folder, const char *path)
{
    AUTO_CLOSE int fd = open_resolved(folder, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, CONFINED);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    errno = EINVAL;
    return S_ISREG(status.st_mode) ? take_fd(&fd) : -1;
}

int open_parent(int folder, const char *path)
{
    AUTO_FREE char *parent = xstrndup(path, (size_t)(path_name(path) - path));

    return open_resolved(folder, *parent ? parent : ".", O_PATH | O_DIRECTORY, CONFINED);
}
