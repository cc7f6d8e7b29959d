#include "cmd/check/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"

/* Retries, since an exiting runner may add its report meanwhile. */
static void remove_tree(const char *path)
{
    enum { TRIES = 20 };

    for (int i = 0; i < TRIES && tree_remove(AT_FDCWD, path) < 0; i++)
        continue;
}

/* Removes the folder once the tool and its jobs have closed the pipe, however they ended. */
static _Noreturn void run_cleaner(const char *path, int pipe)
{
    char byte;

    setsid();
    dup2(pipe, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    while (read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR)
        ;
    remove_tree(path);
    _exit(EXIT_SUCCESS);
}

static int start_cleaner(struct scratch *scratch, struct error *error)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a pipe");
    scratch->cleaner = fork();
    if (scratch->cleaner == 0)
        run_cleaner(scratch->path, ends[0]);
    close_fd(&ends[0]);
    scratch->parent_pipe = ends[1];
    return scratch->cleaner < 0 ? fail_errno(error, "cannot start a process") : 0;
}

static int make(struct scratch *scratch, struct error *error)
{
    const char *parent = *(getenv("TMPDIR") ?: "") ? getenv("TMPDIR") : "/tmp";
    AUTO_FREE char *real = realpath(parent, NULL);
    AUTO_FREE char *path = real ? path_join(real, "sbx-check.XXXXXX") : NULL;

    /* The folder is private. Its contents must be readable wherever they are granted. */
    umask(022);
    if (!path || !mkdtemp(path)) {
        fail_errno(error, "cannot make a folder in '%s'", parent);
        return error_remedy(error, "set TMPDIR to one that you can write to");
    }
    scratch->path = take_pointer(&path);
    if (start_cleaner(scratch, error) == 0)
        return 0;
    rmdir(scratch->path);
    return -1;
}

int scratch_open(struct scratch *scratch, struct error *error)
{
    sigset_t all, saved;

    /* Block signals until the cleaner exists. It inherits the mask, and keeps it. */
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &saved);
    int result = make(scratch, error);

    sigprocmask(SIG_SETMASK, &saved, NULL);
    return result;
}

void scratch_close(struct scratch *scratch)
{
    close_fd(&scratch->parent_pipe);
    TEMP_FAILURE_RETRY(waitpid(scratch->cleaner, NULL, 0));
    free(take_pointer(&scratch->path));
}

int scratch_write(const struct scratch *scratch, const char *name, const char *text,
                  struct error *error)
{
    AUTO_FREE char *path = path_join(scratch->path, name);
    AUTO_FREE char *folder = path_parent(path);
    AUTO_CLOSE int file = make_folders(folder, 0755) < 0
                              ? -1
                              : open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

    if (file < 0 || write_all(file, text, strlen(text)) < 0)
        return fail_errno(error, "cannot write '%s'", path);
    return 0;
}
