/* An overlay in a user namespace can rename no folder of the host's (EXDEV), and can change no
 * file whose owner or group is not mapped (EOVERFLOW). So each is replaced just before such a call.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/path.h"
#include "jail/observer/parts.h"

static struct {
    dev_t *devices; /* of the overlays */
    size_t count;
    bool has_foreign;
    bool reads_count;
} overlays;

/* A descriptor stays with the file that it was opened on, so it counts if it may be used for a
 * change. That is how a mode is set without following a link, and how gVisor does everything. */
static bool changes_file(enum use use)
{
    return use == USE_WRITE || use == USE_OUTPUT || use == USE_LINK || use == USE_HANDLE ||
           use >= USE_OPEN || (use == USE_READ && overlays.reads_count);
}

void mend_prepare(const struct jail_plan *plan)
{
    struct stat status;

    overlays.reads_count = plan->nests;
    for (size_t i = 0; i < plan->view->count; i++) {
        if (!plan->view->nodes[i].copied || fstat(plan->sources.trees[i], &status) < 0)
            continue;
        overlays.devices = array_grow(overlays.devices, overlays.count, sizeof(dev_t));
        overlays.devices[overlays.count++] = status.st_dev;
        overlays.has_foreign |= plan->view->nodes[i].foreign;
    }
}

bool mend_needs(const struct path_argument *argument)
{
    return argument->use == USE_MOVE || (overlays.has_foreign && changes_file(argument->use));
}

/* A name in an overlay. */
struct spot {
    int folder;
    dev_t device;
    const char *name;
    struct stat status; /* with mode 0 if nothing is there */
};

static void spot_close(struct spot *spot)
{
    close_fd(&spot->folder);
}

static bool spot_open(struct spot *spot, const char *base, const char *rest)
{
    const char *name = path_name(rest);
    AUTO_FREE char *parent = xasprintf("%s/%.*s", base, (int)(name - rest), rest);
    struct stat status;

    *spot = (struct spot){open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC), .name = name};
    if (!*name || streq(name, ".") || streq(name, "..") || fstat(spot->folder, &status) < 0)
        return false;
    spot->device = status.st_dev;
    fstatat(spot->folder, name, &spot->status, AT_SYMLINK_NOFOLLOW);
    for (size_t i = 0; i < overlays.count; i++)
        if (overlays.devices[i] == spot->device)
            return true;
    return false;
}

static void mend_spot(struct spot *spot, bool moves)
{
    if (spot->status.st_mode && !S_ISDIR(spot->status.st_mode))
        replace_file(spot->folder, spot->name, &spot->status);
    else if (spot->status.st_mode && moves)
        replace_folder(spot->folder, spot->name, &spot->status);
}

/* Replacing a folder has a price, which a rename that fails anyway should not pay. */
static bool could_succeed(const struct spot *from, const struct spot *to, uint64_t flags)
{
    if (from->device != to->device || (flags & RENAME_EXCHANGE))
        return from->device == to->device && to->status.st_mode;
    if (!to->status.st_mode || !S_ISDIR(from->status.st_mode))
        return true;
    AUTO_CLOSEDIR DIR *listing = open_folder(to->folder, to->name);

    return !(flags & RENAME_NOREPLACE) && listing && !next_entry(listing);
}

void mend_rename(const struct named_file *source, const struct named_file *target, uint64_t flags)
{
    AUTO(spot_close) struct spot from = {.folder = -1};
    AUTO(spot_close) struct spot to = {.folder = -1};

    if (!spot_open(&from, source->base, source->rest) ||
        !spot_open(&to, target->base, target->rest) || !could_succeed(&from, &to, flags))
        return;
    mend_spot(&from, true);
    if (flags & RENAME_EXCHANGE)
        mend_spot(&to, true);
}

void mend_file(const struct named_file *file)
{
    AUTO(spot_close) struct spot spot = {.folder = -1};
    AUTO(spot_close) struct spot behind = {.folder = -1};

    if (!overlays.has_foreign || !changes_file(file->use) ||
        !spot_open(&spot, file->base, file->rest))
        return;
    AUTO_FREE char *link = xasprintf("/proc/thread-self/fd/%d/%s", spot.folder, spot.name);
    AUTO_FREE char *real = S_ISLNK(spot.status.st_mode) ? realpath(link, NULL) : NULL;

    mend_spot(&spot, false);
    if (real && spot_open(&behind, "", real))
        mend_spot(&behind, false);
}
