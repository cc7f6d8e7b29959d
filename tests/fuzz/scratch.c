#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/tree.h"
#include "fuzz.h"

#define FENCE "fence"
#define VICTIM FENCE "/victim"

static struct stat fence, victim;

void scratch_write(const char *path, const void *data, size_t size)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

    require(fd >= 0 && write_all(fd, data, size) == 0);
}

int scratch_file(const void *data, size_t size)
{
    int fd = memfd_create("scratch", MFD_CLOEXEC);

    require(fd >= 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
    return fd;
}

char *scratch_contents(int fd, size_t *size)
{
    char *data = lseek(fd, 0, SEEK_SET) == 0 ? read_all(fd, SIZE_MAX / 2, size) : NULL;

    require(data);
    return data;
}

/* A time long past, so that a change shows however coarse the clock is. */
static void note_state(const char *path, struct stat *status)
{
    require(utimensat(AT_FDCWD, path, (struct timespec[]){{1, 0}, {1, 0}}, 0) == 0);
    require(lstat(path, status) == 0);
}

int tree_make(void)
{
    if (mkdir(FENCE, 0755) == 0)
        scratch_write(VICTIM, "x", 1);
    require(tree_remove(AT_FDCWD, TREE) == 0 || errno == ENOENT);
    require(mkdir(TREE, 0755) == 0 && mkdir(TREE "/d", 0755) == 0);
    scratch_write(TREE "/f", "x", 1);
    scratch_write(TREE "/d/f", "x", 1);
    require(symlink("..", TREE "/up") == 0 && symlink("../victim", TREE "/out") == 0);
    note_state(FENCE, &fence);
    note_state(VICTIM, &victim);
    return open(TREE, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static bool is_unchanged(const char *path, const struct stat *before)
{
    struct stat status;

    return lstat(path, &status) == 0 && status.st_ino == before->st_ino &&
           status.st_mode == before->st_mode && status.st_nlink == before->st_nlink &&
           status.st_mtime == before->st_mtime;
}

static void check_folder(int parent, const char *name)
{
    AUTO_CLOSEDIR DIR *folder = open_folder(parent, name);
    struct stat status;
    char none;

    if (!folder)
        return;
    require(fgetxattr(dirfd(folder), "user.overlay.opaque", &none, 0) < 0);
    for (const struct dirent *entry; (entry = next_entry(folder));) {
        if (entry->d_type == DT_DIR)
            check_folder(dirfd(folder), entry->d_name);
        else if (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            require(!(status.st_mode & (S_ISUID | S_ISGID)) && !S_ISCHR(status.st_mode));
    }
}

void fence_check(void)
{
    require(is_unchanged(FENCE, &fence));
    require(is_unchanged(VICTIM, &victim));
}

void tree_check(void)
{
    fence_check();
    check_folder(AT_FDCWD, TREE);
}
