#include "cmd/oci/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/keyctl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/atomic-file.h"
#include "base/file.h"
#include "base/path.h"
#include "cmd/oci/console.h"
#include "cmd/oci/namespaces.h"
#include "cmd/oci/steps.h"

int launch_check(const struct oci_process *process, const struct launch_options *options,
                 struct error *error)
{
    if (options->console_socket && !process->terminal)
        return fail(error, "--console-socket is for a process that has 'terminal' set");
    if (process->terminal && options->detached && !options->console_socket)
        return fail(error, "a detached process that has 'terminal' set needs --console-socket");
    if (!process->terminal)
        console_share_pipes();
    return 0;
}

/* Falls back to clone(), since an outer container's filter may forbid clone3(). */
pid_t launch_fork(uint64_t flags, const struct groups *groups, bool *entered)
{
    const struct cgroup_place *place = groups_find(groups, NULL);
    pid_t child = place ? fork_into(flags, place->folder) : -1;

    *entered = child >= 0;
    return *entered ? child : fork_into(flags, NULL);
}

int launch_await_fork(int channel, pid_t intermediate, pid_t *pid, struct error *error)
{
    int result = step_expect(channel, STEP_FORKED, pid, NULL, error);

    TEMP_FAILURE_RETRY(waitpid(intermediate, NULL, 0));
    return result;
}

int launch_take_terminal(int channel, const struct oci_process *process,
                         const struct launch_options *options, struct launched *launched,
                         struct error *error)
{
    if (process->terminal &&
        step_expect(channel, STEP_TERMINAL, NULL, &launched->master, error) < 0)
        return -1;
    if (!options->console_socket)
        return 0;
    AUTO_CLOSE int master = take_fd(&launched->master);

    return console_hand_over(options->console_socket, master, error);
}

/* Writes no newline, which containerd would fail to parse. */
int launch_write_pid(const struct launch_options *options, pid_t pid, struct error *error)
{
    if (!options->pid_file)
        return 0;
    const char *name = path_name(options->pid_file);
    AUTO_FREE char *above = xasprintf("%.*s.", (int)(name - options->pid_file), options->pid_file);
    AUTO_FREE char *text = xasprintf("%d", pid);
    AUTO_CLOSE int folder = open(above, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (folder < 0 || atomic_write(folder, NULL, name, 0644, text, strlen(text)) < 0)
        return fail_errno(error, "cannot write the pid file '%s'", options->pid_file);
    return 0;
}

/* Where keyrings are missing or forbidden, the container cannot use the caller's either. */
int launch_new_keyring(struct error *error)
{
    if (syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) >= 0 || errno == ENOSYS ||
        errno == EPERM)
        return 0;
    return fail_errno(error, "cannot make a session keyring");
}

void launch_abort(struct launched *launched)
{
    if (launched->pid > 0 && kill(launched->pid, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(launched->pid, NULL, 0));
    launched->pid = 0;
    close_fd(&launched->master);
}
