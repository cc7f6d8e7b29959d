#include "base/jobs.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"

void *jobs_share(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    /* Out of memory, and so the end, as for xcalloc(). */
    if (memory == MAP_FAILED) {
        perror(program_invocation_short_name);
        exit(STATUS_FAILED);
    }
    return memory;
}

pid_t jobs_fork(void)
{
    pid_t parent = getpid();
    sigset_t none;

    /* If it is ignored, no child can be waited for. */
    signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();

    if (child != 0)
        return child;
    signal(SIGTERM, SIG_DFL);
    signal(SIGALRM, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    /* In a new PID namespace the parent has no number. */
    if (getppid() != parent && getppid() != 0)
        _exit(EXIT_FAILURE);
    return 0;
}

void jobs_run(size_t count, void (*work)(size_t index, void *context), void *context)
{
    AUTO_FREE pid_t *children = xcalloc(count, sizeof(*children));

    for (size_t i = 0; i < count; i++) {
        children[i] = jobs_fork();
        if (children[i] == 0) {
            work(i, context);
            _exit(EXIT_SUCCESS);
        }
    }
    for (size_t i = 0; i < count; i++)
        if (children[i] > 0)
            TEMP_FAILURE_RETRY(waitpid(children[i], NULL, 0));
}
