#include "cmd/diff/hunks.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/strings.h"
#include "base/subprocess.h"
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

static char *run_diff(const char *folder, struct error *error)
{
    AUTO(strings_free) struct strings words = {0};
    AUTO(capture_free) struct capture capture = {0};

    if (jailed_command(&words, "diff", folder, NULL, error) < 0)
        return NULL;
    strings_add(&words, "-aur");
    strings_add(&words, "a");
    strings_add(&words, "b");
    if (subprocess_capture((struct subprocess){words.items, .streams[2] = STDERR_FILENO}, SSIZE_MAX,
                           NEVER, &capture, error) < 0)
        return NULL;
    if (capture.status == 1)
        return take_pointer(&capture.output);
    fail(error, "diff failed, or the sandbox in which it runs");
    return NULL;
}

/* Blocks signals until the folder is removed. A terminal's signal still ends diff. */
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
        output = run_diff(path, error);
    if (made)
        tree_remove(AT_FDCWD, path);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return output;
}

/* Each file starts with a line "diff -aur a/N b/N". No line of a hunk starts with a letter. */
static void split_hunks(char *output, struct pair *pairs, size_t count)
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
    split_hunks(output, pairs, count);
    for (size_t i = 0; i < count; i++) {
        if (pairs[i].wanted && !pairs[i].hunks.data) {
            fail(error, "cannot follow the output of diff; -u needs that of GNU diffutils");
            return NULL;
        }
    }
    return take_pointer(&output);
}
