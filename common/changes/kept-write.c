#include "changes/kept.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/atomic-file.h"
#include "base/file.h"

int kept_write(const struct stored *stored, bool as_archive, const struct collected **collected,
               struct error *error)
{
    AUTO(atomic_discard) struct atomic_file draft = ATOMIC_FILE_NONE;
    const int file = atomic_open(&draft, stored->fd, 0600);
    const struct collection collection = {stored, .manifest = as_archive ? -1 : file,
                                          .archive = as_archive ? file : -1};

    static struct collected nothing;

    nothing.list.truncated = true;
    *collected = &nothing;
    if (file < 0 || fchmod(file, 0600) < 0)
        return fail_errno(error, "cannot write in '%s'", stored->path);
    if (changes_collect(&collection, collected, error) < 0)
        return -1;
    const uint64_t size = (uint64_t)lseek(file, 0, SEEK_CUR);

    if (atomic_commit(&draft, as_archive ? STORED_ARCHIVE : STORED_MANIFEST) < 0)
        return fail_errno(error, "cannot write in '%s'", stored->path);
    stored_set_size(stored, (*collected)->size + size);
    return 0;
}
