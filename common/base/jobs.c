#include "base/jobs.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

void *jobs_share(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    /* Running out of memory is fatal, as in xcalloc(). */
    if (memory == MAP_FAILED) {
        perror(program_invocation_short_name);
        exit(STATUS_FAILED);
    }
    return memory;
}

void jobs_follow_parent(pid_t parent, int number)
{
    signal(SIGTERM, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, number);
    /* In a new PID namespace getppid() returns 0. */
    if (getppid() != parent && getppid() != 0)
        _exit(EXIT_FAILURE);
}

pid_t jobs_fork(void)
{
    pid_t parent = getpid();
    sigset_t none;

    /* While SIGCHLD is ignored, no child can be waited for. */
    signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();

    if (child != 0)
        return child;
    signal(SIGALRM, SIG_DFL);
    jobs_follow_parent(parent, SIGTERM);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    return 0;
}

int job_run(pid_t (*start)(void), const char *title,
            int (*work)(void *context, struct error *error), void *context, struct error *error)
{
    struct answer {
        int result;
        struct error error;
    } *answer = jobs_share(sizeof(*answer));

    answer->result = fail(&answer->error, "%s ended unexpectedly", title);
    const pid_t child = start();

    if (child == 0) {
        struct error own = {0};
        const int result = work(context, &own);

        *answer = (struct answer){result, own};
        _exit(EXIT_SUCCESS);
    }
    if (child < 0)
        fail_errno(&answer->error, "cannot start a process");
    else
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    const int result = answer->result;

    /* The child may have read hostile input, and so may have written anything. */
    answer->error.text[sizeof(error->text) - 1] = '\0';
    if (result < 0)
        *error = answer->error;
    munmap(answer, sizeof(*answer));
    return result;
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
