/* A scan in the cache is its records, followed by a trailer. It is only an optimisation: a scan of
 * another tree or version, or a damaged one, is ignored. */
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "sensitive/scan.h"
#include "sensitive/table.h"
#include "state/cache.h"

/* All trees share FILES cache files, which bounds the cache with no need to clean it. */
enum { FORMAT = 2, FILES = 256, LARGEST = 256 << 20, WORTH_SAVING = 500 };

struct trailer {
    uint32_t version, table, checksum;
};

static struct trailer trailer_of(const char *records, size_t size)
{
    return (struct trailer){FORMAT, sensitive_table_hash(), bytes_hash(records, size)};
}

static unsigned file_of(const char *top, unsigned variant)
{
    return (bytes_hash(top, strlen(top)) + variant) % FILES;
}

void scan_load(struct scan *scan, const char *top, unsigned variant)
{
    AUTO_FREE char *folder = cache_find("scans");
    AUTO_FREE char *path = folder ? xasprintf("%s/%u", folder, file_of(top, variant)) : NULL;
    AUTO_CLOSE int fd = path ? open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
    struct stat status;
    size_t size = 0;

    if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid != geteuid())
        return;
    AUTO_FREE char *records = read_all(fd, LARGEST, &size);

    if (!records || size < sizeof(struct trailer))
        return;
    size -= sizeof(struct trailer);
    const struct trailer trailer = trailer_of(records, size);

    if (memcmp(records + size, &trailer, sizeof(trailer)) == 0)
        *scan = (struct scan){take_pointer(&records), .size = size};
}

/* A concurrent reader or writer only causes a wrong checksum, so no lock is needed. */
void scan_save(struct scan *scan, const char *top, unsigned variant)
{
    AUTO_FREE char *path = NULL;
    struct error ignored;

    if (scan->listed < WORTH_SAVING || scan->size > LARGEST)
        return;
    scan->listed = 0;
    AUTO_FREE char *name = xasprintf("%u", file_of(top, variant));
    AUTO_CLOSE int folder = cache_open("scans", &path, &ignored);
    const struct trailer trailer = trailer_of(scan->records, scan->size);

    if (folder < 0)
        return;
    unlinkat(folder, name, 0);
    AUTO_CLOSE int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd >= 0 && write_all(fd, scan->records, scan->size) == 0)
        write_all(fd, &trailer, sizeof(trailer));
}
