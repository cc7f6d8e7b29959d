/* An ordinary user cannot read a file of their own with mode 0, nor one of a subordinate id. In a
 * user namespace that maps its owner they can. Root needs none. */
#include "state/owner.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/jobs.h"
#include "base/socket.h"
#include "base/subordinate.h"
#include "state/usage.h"

static void map_ids(bool has_subordinate_ids, pid_t child)
{
    AUTO_FREE char *path = xasprintf("/proc/%d", child);
    AUTO_CLOSE int process = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct error ignored;

    if (has_subordinate_ids && subordinate_map(child, &ignored) != 0)
        return;
    write_file(process, "setgroups", "deny");
    write_file(process, "uid_map", "%1$u %1$u 1", geteuid());
    write_file(process, "gid_map", "%1$u %1$u 1", getegid());
}

/* Where the namespace is refused the child goes on without, and reports what it cannot read. */
pid_t fork_as_owner(bool has_subordinate_ids)
{
    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = -1;
    pid_t parent = getpid();
    char byte;

    signal(SIGCHLD, SIG_DFL);
    pid_t child = socket_pair(&ours, &theirs) < 0 ? -1 : fork();

    close_fd(child ? &theirs : &ours);
    if (child > 0 && geteuid() != 0 && TEMP_FAILURE_RETRY(recv(ours, &byte, 1, 0)) == 1)
        map_ids(has_subordinate_ids, child);
    if (child != 0)
        return child;
    prctl(PR_SET_NAME, HELPER_TITLE);
    if (geteuid() != 0 && unshare(CLONE_NEWUSER) == 0 && send(theirs, "", 1, MSG_NOSIGNAL) == 1)
        TEMP_FAILURE_RETRY(recv(theirs, &byte, 1, 0));
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        _exit(STATUS_FAILED);
    return 0;
}

int run_as_owner(bool has_subordinate_ids, int (*work)(void *context, struct error *error),
                 void *context, struct error *error)
{
    struct answer {
        int result;
        struct error error;
    } *answer = jobs_share(sizeof(*answer));

    answer->result =
        fail(&answer->error, "the process that reads the sandbox's files ended unexpectedly");
    pid_t child = fork_as_owner(has_subordinate_ids);

    if (child == 0) {
        struct error own;
        int result = work(context, &own);

        if (result < 0)
            answer->error = own;
        answer->result = result;
        _exit(0);
    }
    if (child < 0)
        fail_errno(&answer->error, "cannot start a process");
    else
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    int result = answer->result;

    if (result < 0)
        *error = answer->error;
    munmap(answer, sizeof(*answer));
    return result;
}
