#include "changes/layer.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>

#include "base/file.h"

struct temporary_names temporary_names(const char *sandbox_id)
{
    struct temporary_names names;

    snprintf(names.file, sizeof(names.file), ".sbx-%s-file", sandbox_id);
    snprintf(names.folder, sizeof(names.folder), ".sbx-%s-folder", sandbox_id);
    snprintf(names.journal, sizeof(names.journal), ".sbx-%s-moving", sandbox_id);
    return names;
}

int layer_open_upper(const struct stored *stored, size_t number, int flags)
{
    AUTO_FREE char *path = xasprintf("%zu/upper", number);

    return open_resolved(stored->layers, path, flags | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
}

bool layers_are_empty(const struct stored *stored)
{
    for (size_t i = 0; i < stored->sources.count; i++) {
        AUTO_CLOSE int upper = layer_open_upper(stored, i, O_PATH);
        AUTO_CLOSEDIR DIR *listing = upper < 0 ? NULL : open_folder(upper, ".");

        if (listing ? (errno = 0, next_entry(listing)) || errno : errno != ENOENT)
            return false;
    }
    return true;
}
