#include "engine/wasm/source.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

#define LARGEST_MODULE (UINT64_C(1) << 30)

static int cannot_run(const char *path, struct error *error)
{
    fail_errno(error, "cannot run '%s'", path);
    error->status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE;
    return -1;
}

static int too_large(const char *path, struct error *error)
{
    errno = EFBIG;
    cannot_run(path, error);
    return error_remedy(error, "a module has at most 1 GiB");
}

static int check_file(int fd, const char *path, bool may_be_pipe, struct error *error)
{
    AUTO_CLOSE int file = fd;
    struct stat status;

    if (file < 0 || fstat(file, &status) < 0)
        return cannot_run(path, error);
    if (!S_ISREG(status.st_mode) && !(may_be_pipe && S_ISFIFO(status.st_mode))) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : ENOEXEC;
        return cannot_run(path, error);
    }
    return (uint64_t)status.st_size > LARGEST_MODULE ? too_large(path, error) : take_fd(&file);
}

int source_open_file(const char *path, struct error *error)
{
    return check_file(open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC), path, true, error);
}

int source_open_within(const struct view *view, const char *path, struct error *error)
{
    const int flags = O_RDONLY | O_NOCTTY | O_NONBLOCK;
    AUTO(place_free) struct place place = {0};
    AUTO_FREE char *inside = path_join(view->start, path);

    if (view_resolve(view, inside, &place) < 0)
        return cannot_run(path, error);
    errno = ENOENT;
    return check_file(place.host && view_cover(view, place.path)->origin != FROM_SANDBOX
                          ? open_resolved(AT_FDCWD, place.host, flags, RESOLVE_NO_SYMLINKS)
                          : -1,
                      path, false, error);
}

int source_digest(int file, const char *path, const char *settings, int copy,
                  char key[KEY_LENGTH + 1], struct error *error)
{
    static uint8_t buffer[64 << 10];
    uint8_t digest[SHA256_DIGEST_SIZE];
    struct sha256_ctx hash;
    uint64_t total = 0;

    sha256_init(&hash);
    sha256_update(&hash, strlen(settings) + 1, (const uint8_t *)settings);
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(file, buffer, sizeof(buffer))));) {
        if (got < 0)
            return cannot_run(path, error);
        total += (uint64_t)got;
        if (total > LARGEST_MODULE)
            return too_large(path, error);
        if (copy >= 0 && write_all(copy, buffer, (size_t)got) < 0)
            return fail_errno(error, "cannot copy '%s'", path);
        sha256_update(&hash, (size_t)got, buffer);
    }
    if (copy >= 0 && fcntl(copy, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) < 0)
        return fail_errno(error, "cannot seal the copy of '%s'", path);
    sha256_digest(&hash, sizeof(digest), digest);
    base16_encode_update(key, sizeof(digest), digest);
    key[KEY_LENGTH] = '\0';
    return 0;
}
