#include "core/jail/spare-mounts.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "core/jail/stage.h"

/* With "." for both, pivot_root() swaps the two mounts. */
static int slide_beneath_root(int tree)
{
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);

    if (root < 0 || mount_attach(tree, root, "") < 0 || fchdir(tree) < 0 ||
        syscall(SYS_pivot_root, ".", ".") < 0 || fchdir(root) < 0)
        return -1;
    return chroot(".");
}

int spare_mounts_make(struct error *error)
{
    AUTO_CLOSE int base = mount_new("tmpfs", (const char *[]){NULL}, MOUNT_ATTR_NODEV);
    AUTO_CLOSE int copy = -1;

    if (base < 0 || mkdirat(base, "spare", 0) < 0 || slide_beneath_root(base) < 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_SHARED, NULL) < 0 ||
        (copy = mount_copy(AT_FDCWD, "/")) < 0 || mount_attach(copy, base, "spare") < 0)
        return fail_errno(error, "cannot secure the sandbox's mounts for --nested");
    return 0;
}
