/* An ordinary user cannot read a file of their own with mode 0, nor one of a subordinate id. In a
 * user namespace that maps its owner they can. Root needs no namespace. */
#include "state/owner.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/id-map.h"
#include "base/jobs.h"
#include "base/socket.h"
#include "base/subordinate.h"

static void map_ids(bool has_subordinate_ids, pid_t child)
{
    struct error ignored;

    if (!has_subordinate_ids || subordinate_map(child, &ignored) == 0)
        id_map_single(child, geteuid(), geteuid(), getegid(), getegid());
}

/* If the namespace is refused, the child goes on without it, and reports what it cannot read. */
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

static pid_t fork_with_own_ids(void)
{
    return fork_as_owner(false);
}

static pid_t fork_with_subordinate_ids(void)
{
    return fork_as_owner(true);
}

int run_as_owner(bool has_subordinate_ids, int (*work)(void *context, struct error *error),
                 void *context, struct error *error)
{
    return job_run(has_subordinate_ids ? fork_with_subordinate_ids : fork_with_own_ids,
                   "the process that reads the sandbox's files", work, context, error);
}
