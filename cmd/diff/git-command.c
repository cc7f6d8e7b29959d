#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/jobs.h"
#include "cmd/diff/overview.h"

enum { MOST_OUTPUT = 1 << 30, PATIENCE_SECONDS = 60 };

/* The caller's own variables may name another repository. Its settings files still count. */
static void clean_environment(void)
{
    AUTO(strings_free) struct strings names = {0};

    for (char **entry = environ; *entry; entry++)
        if (after_prefix(*entry, "GIT_") && !after_prefix(*entry, "GIT_CONFIG_"))
            strings_push(&names, xstrndup(*entry, strcspn(*entry, "=")));
    for (size_t i = 0; i < names.count; i++)
        unsetenv(names.items[i]);
    setenv("GIT_ALLOW_PROTOCOL", "none", true);
}

static _Noreturn void become_git(struct strings words, const char *const *arguments, int input,
                                 int output)
{
    const struct strings options = strings_split("--no-pager -c core.fsmonitor=false", ' ');
    int nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);

    for (size_t i = 0; i < options.count; i++)
        strings_add(&words, options.items[i]);
    for (; *arguments; arguments++)
        strings_add(&words, *arguments);
    clean_environment();
    alarm(PATIENCE_SECONDS);
    if (dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(nothing, STDERR_FILENO) >= 0)
        execvp(words.items[0], words.items);
    _exit(STATUS_NOT_FOUND);
}

char *git_ask(const struct strings *command, const char *const *arguments, const char *input,
              size_t input_size, size_t *size)
{
    AUTO_CLOSE int question = memfd_create("question", MFD_CLOEXEC);
    int ends[2];

    if (question < 0 || write_all(question, input, input_size) < 0 ||
        lseek(question, 0, SEEK_SET) < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return NULL;
    pid_t child = jobs_fork();

    if (child == 0)
        become_git(*command, arguments, question, ends[1]);
    close(ends[1]);
    char *answer = read_all(ends[0], MOST_OUTPUT, size);

    close(ends[0]);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return answer;
}
