#include "supervise/detach.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/message.h"
#include "state/record.h"

enum { LONGEST_MESSAGES = 1 << 20 };

static void replace_with_nothing(int fd)
{
    AUTO_CLOSE int nothing = open("/dev/null", (fd ? O_WRONLY : O_RDONLY) | O_CLOEXEC);

    dup2(nothing, fd);
}

static struct strings list_inherited(void)
{
    struct strings numbers = list_folder(AT_FDCWD, "/proc/self/fd");

    for (size_t i = numbers.count; i-- > 0;) {
        int fd = (int)strtol(numbers.items[i], NULL, 10);

        if (fd <= STDERR_FILENO || fcntl(fd, F_GETFD) < 0)
            strings_remove(&numbers, i);
    }
    return numbers;
}

/* The child's stderr is `messages`, a memfd: its helpers could hold a pipe open for long. */
static int await_child(pid_t child, int pipe, int messages)
{
    char id[SANDBOX_ID_LENGTH + 1] = "";
    bool is_ready = TEMP_FAILURE_RETRY(read(pipe, id, SANDBOX_ID_LENGTH)) == SANDBOX_ID_LENGTH;
    int status = 0;
    size_t length;

    if (!is_ready)
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    AUTO_FREE char *text =
        lseek(messages, 0, SEEK_SET) ? NULL : read_all(messages, LONGEST_MESSAGES, &length);

    if (text)
        write_all(STDERR_FILENO, text, length);
    if (is_ready)
        puts(id);
    else if (WIFSIGNALED(status))
        say("the runner was killed by signal %d before the sandbox was ready", WTERMSIG(status));
    return is_ready ? EXIT_SUCCESS : WEXITSTATUS(status) ?: STATUS_FAILED;
}

int detach_begin(struct detachment *detachment)
{
    int ends[2] = {-1, -1};
    pid_t parent = getpid();

    detachment->inherited = list_inherited();
    AUTO_CLOSE int messages = memfd_create("stderr", MFD_CLOEXEC);
    sighandler_t for_children = signal(SIGCHLD, SIG_DFL);
    pid_t child = messages < 0 || pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    AUTO_CLOSE int reader = ends[0];

    if (child < 0) {
        say("cannot detach: %s", strerror(errno));
        return STATUS_FAILED;
    }
    if (child > 0) {
        close(ends[1]);
        return await_child(child, reader, messages);
    }
    /* If the parent is killed before the sandbox is ready, the sandbox dies too. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent || setsid() < 0)
        _exit(STATUS_FAILED);
    signal(SIGCHLD, for_children);
    replace_with_nothing(STDIN_FILENO);
    replace_with_nothing(STDOUT_FILENO);
    fcntl(messages, F_SETFL, O_APPEND);
    dup2(messages, STDERR_FILENO);
    detachment->parent = ends[1];
    return -1;
}

void detach_hold_input(void)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) == 0 && dup2(ends[0], STDIN_FILENO) >= 0)
        close(ends[0]);
}

void detach_finish(struct detachment *detachment, const char *id, int kept)
{
    if (detachment->parent < 0)
        return;
    prctl(PR_SET_PDEATHSIG, 0);
    replace_with_nothing(STDERR_FILENO);
    for (size_t i = 0; i < detachment->inherited.count; i++) {
        int fd = (int)strtol(detachment->inherited.items[i], NULL, 10);

        if (fd != kept)
            close(fd);
    }
    strings_free(&detachment->inherited);
    (void)!chdir("/");
    write_all(detachment->parent, id, SANDBOX_ID_LENGTH);
    close_fd(&detachment->parent);
}
