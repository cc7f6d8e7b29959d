/* A new /proc for a PID namespace of the program's, with the same masks as the jail's. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "base/file.h"
#include "core/jail/proc.h"
#include "core/jail/stage.h"
#include "observer/nested.h"

/* The kernel makes a procfs only in a namespace that has one without masks. */
static int open_unmasked(void)
{
    AUTO_CLOSE int bare = open_tree(AT_FDCWD, "/proc", OPEN_TREE_CLONE | O_CLOEXEC);
    AUTO_CLOSE int fresh = -1;
    struct error ignored;

    if (bare < 0 || mount_attach(bare, AT_FDCWD, "proc") < 0 || (fresh = proc_open(&ignored)) < 0)
        return -1;
    return umount2("proc", MNT_DETACH) < 0 ? -1 : take_fd(&fresh);
}

static int copy_proc(void *tree)
{
    *(int *)tree = mount_copy(AT_FDCWD, "proc");
    return 0;
}

/* The kernel locks mounts when it copies them for another user namespace. The program has every
 * capability in that one, since it has the owner's uid, so nothing unmasked may be mounted now. */
static int copy_locked(void)
{
    char stack[16384] __attribute__((aligned(16)));
    int tree = -1;
    pid_t child =
        clone(copy_proc, stack + sizeof(stack),
              CLONE_NEWUSER | CLONE_NEWNS | CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD, &tree);

    if (child > 0)
        waitpid(child, NULL, 0);
    return tree;
}

int fresh_proc_open(const struct identity *identity)
{
    AUTO_CLOSE int proc = -1;

    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        stage_enter() < 0 || stage_make(AT_FDCWD, "proc", S_IFDIR | 0755, NULL) < 0 ||
        (proc = open_unmasked()) < 0 || mount_attach(proc, AT_FDCWD, "proc") < 0 ||
        proc_mask(proc, identity) < 0)
        return -1;
    return copy_locked();
}
