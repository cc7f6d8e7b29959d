/* Reading a tree that may be changing. Each step is by descriptor, and follows no link. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "copy/stream.h"

/* A placeholder: the receiver chooses the name of the top entry. */
#define TOP "top"

struct packing {
    FILE *out;
    void (*on_error)(const struct error *error);
    unsigned error_count;
};

static void pack_entry(struct packing *packing, int folder, const char *name, const char *title,
                       unsigned depth, int no_follow);

static void report_skipped(struct packing *packing, const char *title, const char *why)
{
    struct error error;

    fail(&error, "cannot copy '%s': %s", title, why ?: strerror(errno));
    packing->on_error(&error);
    packing->error_count++;
}

/* A failed read sends no PIECE_CLOSE, so the receiver does not take the file for complete. */
static void pack_data(struct packing *packing, int fd, const char *title)
{
    static char chunk[PIECE_LARGEST];
    ssize_t got = 0;

    while (!ferror(packing->out) && (got = read(fd, chunk, sizeof(chunk))) > 0)
        piece_write(packing->out, PIECE_DATA, chunk, (size_t)got);
    if (got < 0)
        report_skipped(packing, title, NULL);
    piece_write(packing->out, got < 0 ? PIECE_END : PIECE_CLOSE, NULL, 0);
}

static void pack_entries(struct packing *packing, int fd, const char *title, unsigned depth)
{
    AUTO(strings_free) struct strings names = list_folder(fd, ".");

    for (size_t i = 0; i < names.count && !ferror(packing->out); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", title, names.items[i]);

        pack_entry(packing, fd, names.items[i], path, depth + 1, O_NOFOLLOW);
    }
    piece_write(packing->out, PIECE_CLOSE, NULL, 0);
}

static void pack_link(struct packing *packing, int folder, const char *name, const char *title,
                      const struct stat *status, unsigned depth)
{
    AUTO_FREE char *target = read_link(folder, name);

    if (target)
        piece_write_entry(packing->out, PIECE_LINK, status, depth ? name : TOP, target);
    else
        report_skipped(packing, title, NULL);
}

static bool is_copied(const struct stat *status)
{
    return S_ISREG(status->st_mode) || S_ISDIR(status->st_mode);
}

static void pack_entry(struct packing *packing, int folder, const char *name, const char *title,
                       unsigned depth, int no_follow)
{
    const char *special = "it is not a file, a folder or a link";
    struct stat status;

    if (fstatat(folder, name, &status, no_follow ? AT_SYMLINK_NOFOLLOW : 0) < 0) {
        report_skipped(packing, title, NULL);
        return;
    }
    if (S_ISLNK(status.st_mode)) {
        pack_link(packing, folder, name, title, &status, depth);
        return;
    }
    if (!is_copied(&status) || depth == COPY_DEEPEST) {
        report_skipped(packing, title, is_copied(&status) ? "it lies too deep" : special);
        return;
    }
    AUTO_CLOSE int fd =
        openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | no_follow);

    if (fd < 0 || fstat(fd, &status) < 0 || !is_copied(&status)) {
        report_skipped(packing, title, fd < 0 ? NULL : special);
        return;
    }
    bool is_folder = S_ISDIR(status.st_mode);

    piece_write_entry(packing->out, is_folder ? PIECE_FOLDER : PIECE_FILE, &status,
                      depth ? name : TOP, NULL);
    if (is_folder)
        pack_entries(packing, fd, title, depth);
    else
        pack_data(packing, fd, title);
}

unsigned copy_pack(FILE *out, int folder, const char *name, const char *title, bool follow,
                   void (*on_error)(const struct error *error))
{
    struct packing packing = {.out = out, .on_error = on_error};

    pack_entry(&packing, folder, name, title, 0, follow ? 0 : O_NOFOLLOW);
    piece_write(out, PIECE_END, NULL, 0);
    fflush(out);
    return packing.error_count;
}
