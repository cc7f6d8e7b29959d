/* The folders of --cow. */
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/mounts.h"
#include "base/path.h"
#include "view/stages.h"

/* Only the first entries are looked at, level by level, so that the start does not depend on the
 * folder's size. */
static bool seems_foreign(const struct node *node)
{
    enum { SAMPLE = 64 };
    AUTO(strings_free) struct strings folders = {0};
    uid_t uid = geteuid() ?: node->owned ? node->uid : (uid_t)-1;
    gid_t gid = geteuid() ? getegid() : node->gid;
    struct stat status;

    strings_add(&folders, node->source);
    for (size_t i = 0, seen = 0; i < folders.count && seen < SAMPLE; i++) {
        AUTO_CLOSEDIR DIR *listing = look_folder(folders.items[i]);

        for (const struct dirent *entry;
             listing && seen < SAMPLE && (entry = look_entry(listing, folders.items[i])); seen++) {
            if (fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
                look_failed(folders.items[i]);
                continue;
            }
            if (status.st_uid != uid || status.st_gid != gid)
                return true;
            if (S_ISDIR(status.st_mode))
                strings_push(&folders, path_join(folders.items[i], entry->d_name));
        }
    }
    return false;
}

int prepare_copy(const struct view *view, struct node *node, struct error *error)
{
    const char *mount = mount_beneath(node->source);

    if (!S_ISDIR(node->type))
        return fail(error, "cannot use --cow on '%s': it is not a folder; name the one it is in",
                    node->source);
    if (!host_mounts())
        look_failed("/proc/self/mountinfo");
    if (mount)
        return fail(error,
                    "cannot use --cow on '%s': '%s' is mounted in it; grant the folders "
                    "beside that one by one",
                    node->source, mount);
    if (streq(node->path, "/"))
        return fail(error, "cannot use --cow for the root; grant the folders in it one by one");
    for (const struct node *other = view->nodes; other < view->nodes + view->count; other++)
        if (node_is_cow(other) && !streq(other->path, node->path) &&
            (path_under(other->source, node->source) || path_under(node->source, other->source)))
            return fail(error, "cannot use --cow on both '%s' and '%s': they overlap",
                        other->source, node->source);
    node->foreign = seems_foreign(node);
    return 0;
}
