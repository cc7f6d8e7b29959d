#include "cmd/image/whiteout.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "image/hash.h"

enum { DEEPEST = 256 };

static uint64_t key_of(const struct cursor *cursor, const char *name)
{
    return hash_text(cursor->before.st_ino, name) ?: 1;
}

void whiteout_exempt(struct key_set *fresh, const struct cursor *cursor, const char *name)
{
    key_set_add(fresh, key_of(cursor, name));
}

static int clear_all(const struct key_set *fresh, const struct cursor *cursor, unsigned depth);

/* A folder stays if the current layer lists it, or has put something in it. */
static int clear_one(const struct key_set *fresh, const struct cursor *cursor, const char *name,
                     unsigned depth)
{
    AUTO(cursor_leave) struct cursor inner = {.fd = -1};
    bool is_fresh = key_set_has(fresh, key_of(cursor, name));
    int folder = openat(cursor->fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    if (folder < 0 && errno == ENOENT)
        return 0;
    if (folder < 0 && (errno == ENOTDIR || errno == ELOOP))
        return is_fresh ? 0 : unlinkat(cursor->fd, name, 0);
    if (cursor_enter(&inner, folder) < 0 || clear_all(fresh, &inner, depth + 1) < 0)
        return -1;
    return is_fresh || unlinkat(cursor->fd, name, AT_REMOVEDIR) == 0 || errno == ENOTEMPTY ? 0 : -1;
}

static int clear_all(const struct key_set *fresh, const struct cursor *cursor, unsigned depth)
{
    errno = ENAMETOOLONG;
    AUTO_CLOSEDIR DIR *listing = depth < DEEPEST ? open_folder(cursor->fd, ".") : NULL;

    if (!listing)
        return -1;
    for (const struct dirent *entry; (entry = next_entry(listing));)
        if (clear_one(fresh, cursor, entry->d_name, depth) < 0)
            return -1;
    return 0;
}

int whiteout_apply(const struct key_set *fresh, const struct cursor *cursor, const char *name)
{
    return name ? clear_one(fresh, cursor, name, 0) : clear_all(fresh, cursor, 0);
}
