#include "cmd/diff/hunks.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/strings.h"
#include "base/tree.h"
#include "cmd/diff/content.h"
#include "cmd/diff/jailed.h"

static int put_text(int folder, char side, size_t index, const struct text *text)
{
    AUTO_FREE char *path = xasprintf("%c/%zu", side, index);
    AUTO_CLOSE int fd = openat(folder, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    return fd < 0 ? -1 : write_all(fd, text->data, text->length);
}

static int lay_out(int folder, const struct pair *pairs, size_t count)
{
    if (mkdirat(folder, "a", 0700) < 0 || mkdirat(folder, "b", 0700) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (pairs[i].wanted && (put_text(folder, 'a', i, &pairs[i].before) < 0 ||
                                put_text(folder, 'b', i, &pairs[i].after) < 0))
            return -1;
    return 0;
}

/* Returns an errno. */
static int start_diff(pid_t *child, char **words, int output, const sigset_t *mask)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;

    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    int result = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0)
                     ?: posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);

    posix_spawnattr_setsigmask(&attributes, mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    if (result == 0)
        result = posix_spawn(child, words[0], &actions, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return result;
}

static char *run_diff(const char *folder, const sigset_t *mask, struct error *error)
{
    int ends[2] = {-1, -1}, status = 0;
    AUTO(strings_free) struct strings words = {0};
    pid_t child = 0;

    if (jailed_command(&words, "diff", folder, NULL, error) < 0)
        return NULL;
    strings_add(&words, "-aur");
    strings_add(&words, "a");
    strings_add(&words, "b");
    errno = pipe2(ends, O_CLOEXEC) < 0 ? errno : start_diff(&child, words.items, ends[1], mask);
    close_fd(&ends[1]);
    AUTO_FREE char *output = errno ? NULL : read_all(ends[0], SSIZE_MAX, NULL);

    close_fd(&ends[0]);
    if (!child || waitpid(child, &status, 0) < 0 || !output)
        fail_errno(error, "cannot run diff");
    else if (!WIFEXITED(status) || WEXITSTATUS(status) != 1)
        fail(error, "diff failed, or the sandbox in which it runs");
    else
        return take_pointer(&output);
    return NULL;
}

/* Signals wait until the folder has gone. One from the terminal ends diff meanwhile. */
static char *compare(const struct pair *pairs, size_t count, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/sbx-diff.XXXXXX", temporary_folder());
    char *output = NULL;
    sigset_t all, before;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    bool made = mkdtemp(path);
    AUTO_CLOSE int folder = made ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;

    if (folder < 0 || lay_out(folder, pairs, count) < 0)
        fail_errno(error, "cannot write in '%s'", temporary_folder());
    else
        output = run_diff(path, &before, error);
    if (made)
        tree_remove(AT_FDCWD, path);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return output;
}

/* Each file starts with a line "diff -aur a/N b/N". No line of a hunk starts with a letter. */
static void share_out(char *output, struct pair *pairs, size_t count)
{
    for (char *head = output, *next; *head; head = next) {
        const char *number = after_prefix(head, "diff -aur a/");
        size_t index = number ? strtoul(number, NULL, 10) : count;
        char *first = strstr(head, "\n@@"), *last = strstr(head, "\ndiff ");

        next = last ? last + 1 : strchr(head, '\0');
        if (index < count && first && first < next)
            pairs[index].hunks = (struct text){first + 1, (size_t)(next - first - 1)};
    }
}

char *hunks_make(struct pair *pairs, size_t count, struct error *error)
{
    size_t wanted = 0;

    for (size_t i = 0; i < count; i++)
        wanted += pairs[i].wanted;
    AUTO_FREE char *output = wanted ? compare(pairs, count, error) : xstrdup("");

    if (!output)
        return NULL;
    share_out(output, pairs, count);
    for (size_t i = 0; i < count; i++) {
        if (pairs[i].wanted && !pairs[i].hunks.data) {
            fail(error, "cannot follow the output of diff; -u needs that of GNU diffutils");
            return NULL;
        }
    }
    return take_pointer(&output);
}
