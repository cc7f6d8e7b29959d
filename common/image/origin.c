#include "image/origin.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/strings.h"
#include "image/hash.h"

/* Two ticks of the slowest clock that stamps files. */
#define TIMESTAMP_MARGIN (20 * MILLISECOND)

int origin_locate(struct origin_file *origin, const char *operand)
{
    *origin = (struct origin_file){.path = xstrdup(operand)};
    while (access(origin->path, F_OK) < 0) {
        char *colon = strrchr(origin->path, ':');

        if (errno != ENOENT || !colon)
            return -1;
        *colon = '\0';
        origin->tag = operand + (colon - origin->path) + 1;
    }
    return 0;
}

void origin_free(struct origin_file *origin)
{
    free(take_pointer(&origin->path));
}

/* For an OCI layout, index.json is enough: it names all the other files by digest. */
static int status_of(const struct origin_file *origin, struct stat *status)
{
    AUTO_FREE char *index = xasprintf("%s/index.json", origin->path);

    if (stat(origin->path, status) < 0)
        return -1;
    return S_ISDIR(status->st_mode) ? stat(index, status) : 0;
}

char *origin_link(const struct origin_file *origin, bool wasm)
{
    struct stat status;

    if (status_of(origin, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    usec_t changed = from_timespec(status.st_ctim);
    usec_t margin = status.st_ctim.tv_nsec ? TIMESTAMP_MARGIN : 2 * SECOND;

    if (changed + margin > clock_read(CLOCK_REALTIME))
        return NULL;
    return xasprintf("paths/%jx-%jx-%jx-%jx.%lx-%" PRIx64 "-%" PRIx64, (uintmax_t)status.st_dev,
                     (uintmax_t)status.st_ino, (uintmax_t)status.st_size,
                     (uintmax_t)status.st_mtime, (unsigned long)status.st_mtim.tv_nsec, changed,
                     hash_text(wasm, origin->tag ?: ""));
}

bool origin_exists(const char *operand)
{
    AUTO(origin_free) struct origin_file origin = {0};
    struct stat status;

    return origin_locate(&origin, operand) == 0 && status_of(&origin, &status) == 0;
}
