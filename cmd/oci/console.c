#include "cmd/oci/console.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/pty.h"
#include "base/socket.h"
#include "cmd/oci/steps.h"
#include "cmd/oci/target.h"
#include "core/jail/stage.h"

static bool is_on(int fd, long type)
{
    struct statfs system;

    return fstatfs(fd, &system) == 0 && system.f_type == type;
}

static int open_master(int root)
{
    AUTO_CLOSE int folder = target_open(root, "/dev/pts", RESOLVE_NO_SYMLINKS);

    if (root < 0)
        return open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);
    errno = ENODEV;
    if (folder < 0 || !is_on(folder, DEVPTS_SUPER_MAGIC))
        return -1;
    return open_resolved(folder, "ptmx", O_RDWR | O_NOCTTY, RESOLVE_NO_XDEV | RESOLVE_NO_SYMLINKS);
}

int console_start(const struct oci_process *process, int root, int channel, struct error *error)
{
    if (setsid() < 0)
        return fail_errno(error, "cannot start a session");
    if (!process->terminal)
        return 0;
    AUTO_CLOSE int master = open_master(root);
    AUTO_CLOSE int terminal = pty_open_peer(master, &process->size, NULL);

    if (terminal < 0)
        return fail_errno(error, "cannot make a terminal, which needs a devpts on /dev/pts");
    if (root >= 0 && fchown(terminal, process->uid, (gid_t)-1) < 0)
        return fail_errno(error, "cannot take the terminal");
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (dup2(terminal, fd) < 0)
            return fail_errno(error, "cannot take the terminal");
    step_send(channel, STEP_TERMINAL, 0, master);
    return 0;
}

int console_show(int root, struct error *error)
{
    AUTO_CLOSE int tree = open_tree(STDIN_FILENO, "", AT_EMPTY_PATH | OPEN_TREE_CLONE | O_CLOEXEC);
    AUTO_CLOSE int folder = target_open(root, "/dev", RESOLVE_NO_SYMLINKS);

    if (tree < 0 || folder < 0 || (mknodat(folder, "console", S_IFREG, 0) < 0 && errno != EEXIST) ||
        mount_attach(tree, folder, "console") < 0)
        return fail_errno(error, "cannot make /dev/console");
    return 0;
}

/* Mode 0666 is safe: a pipe can be opened only through the /proc of a process that holds it. */
void console_share_pipes(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (is_on(fd, PIPEFS_MAGIC))
            fchmod(fd, 0666);
}

int console_hand_over(const char *path, int master, struct error *error)
{
    static const char name[] = "/dev/ptmx";
    AUTO_CLOSE int socket = socket_connect_at(AT_FDCWD, path, SOCK_STREAM);

    if (socket < 0 || socket_send(socket, name, strlen(name), &master, 1) < 0)
        return fail_errno(error, "cannot send the terminal to '%s'", path);
    return 0;
}
