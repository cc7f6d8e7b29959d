#include "cmd/oci/seal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/install.h"
#include "core/jail/stage.h"

#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

#define SELF "/proc/self/exe"

enum { SEALS = F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE };

/* A file that the caller cannot write is safe too: a container has no more rights than that. */
static bool is_sealed(int program)
{
    int seals = fcntl(program, F_GET_SEALS);
    struct statvfs mount;
    struct stat status;

    if (seals >= 0 && (seals & SEALS) == SEALS)
        return true;
    if (fstatvfs(program, &mount) == 0 && mount.f_flag & ST_RDONLY)
        return true;
    return geteuid() != 0 && fstat(program, &status) == 0 && status.st_uid == 0 &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

/* A mount that is in no namespace cannot be made writable again. */
static int read_only_mount(int program)
{
    AUTO_CLOSE int tree = open_tree(program, "", OPEN_TREE_CLONE | AT_EMPTY_PATH | O_CLOEXEC);

    return tree < 0 || mount_set_read_only(tree) < 0 ? -1 : take_fd(&tree);
}

static int sealed_copy(int program)
{
    const unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
    AUTO_CLOSE int copy = memfd_create("sbx-oci", flags | MFD_EXEC);
    ssize_t sent = -1;

    if (copy < 0 && errno == EINVAL)
        copy = memfd_create("sbx-oci", flags);
    while (copy >= 0 && (sent = sendfile(copy, program, NULL, 1 << 30)) > 0)
        continue;
    return sent < 0 || fcntl(copy, F_ADD_SEALS, SEALS) < 0 ? -1 : take_fd(&copy);
}

int seal_program(char **argv, struct error *error)
{
    AUTO_CLOSE int program = open(SELF, O_RDONLY | O_CLOEXEC);

    if (program >= 0 && is_sealed(program)) {
        if (*argv[0] == '/')
            set_tool_path(argv[0]);
        return prctl(PR_SET_NAME, "sbx-oci");
    }
    /* The copy has no path, so argv[0] must say where the helper programs are. */
    argv[0] = read_link(AT_FDCWD, SELF) ?: argv[0];
    AUTO_CLOSE int copy = program < 0 ? -1 : read_only_mount(program);

    if (program >= 0 && copy < 0)
        copy = sealed_copy(program);
    if (copy >= 0)
        fexecve(copy, argv, environ);
    return fail_errno(error, "cannot run a read-only copy of " SELF);
}
