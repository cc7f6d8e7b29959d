#include "base/dialogue.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/jobs.h"

static int feed(const char *question)
{
    int input = memfd_create("question", MFD_CLOEXEC);

    if (input < 0 || pwrite(input, question, strlen(question), 0) < 0)
        return -1;
    return dup2(input, STDIN_FILENO);
}

static _Noreturn void become(const char *const *arguments, const char *question, int output)
{
    if ((!question || feed(question) >= 0) && dup2(output, STDOUT_FILENO) >= 0)
        execvp(arguments[0], (char *const *)arguments);
    int status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE;

    dprintf(output, "cannot run '%s': %s\n", arguments[0], strerror(errno));
    _exit(status);
}

int dialogue_run(const char *const *arguments, const char *question, size_t limit, char **answer,
                 struct error *error)
{
    int ends[2], status = 0;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a pipe");
    AUTO_CLOSE int output = ends[0], output_end = ends[1];
    pid_t child = jobs_fork();

    if (child < 0)
        return fail_errno(error, "cannot start '%s'", arguments[0]);
    if (child == 0)
        become(arguments, question, output_end);
    close_fd(&output_end);
    *answer = read_all(output, limit, NULL);
    if (!*answer) {
        fail_errno(error, "cannot read the output of '%s'", arguments[0]);
        kill(child, SIGKILL);
    }
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    if (!*answer)
        return -1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
