#include "changes/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"

const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");

    return folder && *folder ? folder : "/tmp";
}

int spool_open(struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/sbx-diff.XXXXXX", temporary_folder());
    AUTO_CLOSE int fd = mkostemp(path, O_CLOEXEC);

    if (fd < 0 || unlink(path) < 0)
        return fail_errno(error, "cannot make a file in '%s'", temporary_folder());
    return take_fd(&fd);
}

static int read_at(int spool, char *data, size_t length, off_t offset)
{
    errno = EIO;
    return pread(spool, data, length, offset) == (ssize_t)length ? 0 : -1;
}

int spool_copy(int spool, const struct change *change, int to)
{
    static char chunk[CHUNK_SIZE];

    for (uint64_t done = 0; done < change->after.size; done += sizeof(chunk)) {
        uint64_t left = change->after.size - done;
        size_t length = left < sizeof(chunk) ? left : sizeof(chunk);

        if (read_at(spool, chunk, length, change->offset + (off_t)done) < 0 ||
            write_all(to, chunk, length) < 0)
            return -1;
    }
    return 0;
}

char *spool_load(int spool, const struct change *change)
{
    AUTO_FREE char *data = xcalloc(change->after.size + 1, 1);

    return read_at(spool, data, change->after.size, change->offset) < 0 ? NULL
                                                                        : take_pointer(&data);
}
