#include "changes/kept.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"

int kept_write(const struct stored *stored, bool as_archive, const struct collected **collected,
               struct error *error)
{
    AUTO_FREE char *draft = xasprintf("draft.%d", getpid());
    AUTO_CLOSE int file = openat(stored->fd, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    const struct collection collection = {stored, .manifest = as_archive ? -1 : file,
                                          .archive = as_archive ? file : -1};

    static struct collected nothing;

    nothing.list.truncated = true;
    *collected = &nothing;
    if (file < 0 || fchmod(file, 0600) < 0)
        return fail_errno(error, "cannot write in '%s'", stored->path);
    int result = changes_collect(&collection, collected, error);

    if (result == 0 &&
        renameat(stored->fd, draft, stored->fd, as_archive ? STORED_ARCHIVE : STORED_MANIFEST) < 0)
        result = fail_errno(error, "cannot write in '%s'", stored->path);
    if (result < 0)
        unlinkat(stored->fd, draft, 0);
    else
        stored_set_size(stored, (*collected)->size + (uint64_t)lseek(file, 0, SEEK_CUR));
    return result;
}
