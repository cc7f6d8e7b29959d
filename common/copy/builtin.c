#include "copy/builtin.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "copy/stream.h"

static void complain(const struct error *error)
{
    dprintf(STDERR_FILENO, "%s\n", error->text);
}

/* A stream of its own, since the parent's stdio is in whatever state it was. */
static FILE *open_stream(int fd)
{
    FILE *stream = fdopen(fd, fd == STDIN_FILENO ? "r" : "w");

    if (!stream)
        _exit(EXIT_FAILURE);
    setvbuf(stream, xcalloc(PIECE_LARGEST, 1), _IOFBF, PIECE_LARGEST);
    return stream;
}

static int pack(char *const *operands, struct error *error)
{
    (void)error;
    return copy_pack(open_stream(STDOUT_FILENO), AT_FDCWD, operands[0], operands[0],
                     streq(operands[1], "follow"), complain) > 0;
}

/* If the sender has given up, it has said why. */
static int unpack(char *const *operands, struct error *error)
{
    if (copy_unpack(open_stream(STDIN_FILENO), operands[0], operands[1], false, error) == 0)
        return 0;
    return error->number == EPIPE ? 1 : -1;
}

static int pour(int from, int to)
{
    static char chunk[PIECE_LARGEST];
    ssize_t got;

    while ((got = read(from, chunk, sizeof(chunk))) > 0)
        if (write_all(to, chunk, (size_t)got) < 0)
            return -1;
    return (int)got;
}

static int open_regular(const char *path, int flags, struct error *error)
{
    const char *verb = flags & O_WRONLY ? "write" : "read";
    AUTO_CLOSE int fd = open(path, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(error, "cannot %s '%s'", verb, path);
    if (!S_ISREG(status.st_mode))
        return fail(error, "cannot %s '%s': it is not a regular file", verb, path);
    return take_fd(&fd);
}

static int read_one(char *const *operands, struct error *error)
{
    AUTO_CLOSE int fd = open_regular(operands[0], O_RDONLY, error);
    off_t offset = strtoll(operands[1], NULL, 10);

    if (fd >= 0 && (offset && lseek(fd, offset, SEEK_SET) < 0 ? -1 : pour(fd, STDOUT_FILENO)) < 0)
        return fail_errno(error, "cannot read '%s'", operands[0]);
    return fd < 0 ? -1 : 0;
}

static int write_one(char *const *operands, struct error *error)
{
    const char *path = operands[0], *slash = strrchr(path, '/');
    AUTO_FREE char *folder = slash && slash > path ? xstrndup(path, (size_t)(slash - path)) : NULL;

    if (folder && access(folder, F_OK) < 0 && make_folders(folder, 0777) < 0)
        return fail_errno(error, "cannot make '%s'", folder);
    AUTO_CLOSE int fd = open_regular(path, O_WRONLY | O_CREAT | O_TRUNC, error);

    if (fd < 0)
        return -1;
    if (pour(STDIN_FILENO, fd) < 0 || close(take_fd(&fd)) < 0)
        return fail_errno(error, "cannot write '%s'", path);
    return 0;
}

static int list(char *const *operands, struct error *error)
{
    AUTO_CLOSE int folder = open(operands[0], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;

    if (folder < 0)
        return fail_errno(error, "cannot list '%s'", operands[0]);
    AUTO(strings_free) struct strings names = list_folder(folder, ".");
    FILE *out = open_stream(STDOUT_FILENO);

    for (size_t i = 0; i < names.count; i++) {
        if (fstatat(folder, names.items[i], &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        const char *type = S_ISREG(status.st_mode)   ? "file"
                           : S_ISDIR(status.st_mode) ? "folder"
                           : S_ISLNK(status.st_mode) ? "link"
                                                     : "other";

        fprintf(out, "%s %jd %o %jd %s%c", type, (intmax_t)status.st_size,
                status.st_mode & ALLPERMS, (intmax_t)status.st_mtime, names.items[i], '\0');
    }
    return fflush(out) != 0;
}

int builtin_run(char *const *arguments)
{
    static const struct {
        const char *name;
        size_t operands;
        int (*run)(char *const *operands, struct error *error); /* 1: failed, and has said why */
    } builtins[] = {
        {"pack", 2, pack},       {"unpack", 2, unpack}, {"read", 2, read_one},
        {"write", 1, write_one}, {"list", 1, list},
    };
    struct error error;
    size_t count = 0;
    int result = fail(&error, "there is no builtin '%s' with those operands", arguments[0]);

    while (arguments[count + 1])
        count++;
    for (size_t i = 0; i < COUNT(builtins); i++)
        if (streq(builtins[i].name, arguments[0]) && builtins[i].operands == count)
            result = builtins[i].run(arguments + 1, &error);
    if (result < 0)
        complain(&error);
    if (result < 0 && error.number == ENOENT)
        return BUILTIN_MISSING;
    return result ? EXIT_FAILURE : EXIT_SUCCESS;
}
