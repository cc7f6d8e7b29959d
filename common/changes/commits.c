/* The subjects come from the commits themselves, by way of git. It is shown a repository of our own
 * making, with the new objects, the host's as an alternate, and none of the sandbox's settings. */
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"
#include "changes/content.h"
#include "changes/overview.h"
#include "changes/repository.h"

enum { LARGEST_REFS = 64 << 20, LARGEST_OBJECT = 256 << 20, MOST_REPOSITORIES = 32 };
enum { SHA1_DIGITS = 40, SHA256_DIGITS = 64 };

/* The changes within one .git. */
struct repository {
    const struct review *review;
    const struct change *first, *end;
    size_t length; /* of its path */
};

static const char *name_in(const struct repository *repository, const struct change *change)
{
    const char *rest = change->path + repository->length;

    return change->chosen && change->after.type == NODE_FILE && *rest ? rest + 1 : "";
}

/* Prints the object names that start the lines of the changed references. Returns their length. */
static size_t list_tips(const struct repository *repository, FILE *out)
{
    size_t digits = 0;

    for (const struct change *change = repository->first; change < repository->end; change++) {
        const char *name = name_in(repository, change);

        if (change->after.size > LARGEST_REFS ||
            !(after_prefix(name, "refs/") || streq(name, "HEAD") || streq(name, "packed-refs")))
            continue;
        AUTO_FREE char *text = content_load(repository->review, change);

        for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
            size_t length = strspn(line, "0123456789abcdef");

            if (length == SHA1_DIGITS || length == SHA256_DIGITS) {
                fprintf(out, "%.*s\n", (int)length, line);
                digits = length;
            }
        }
    }
    return digits;
}

static int create(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name), *parent = path_parent(path);

    make_folders(parent, S_IRWXU);
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

static void put_text(const char *folder, const char *name, const char *text)
{
    AUTO_CLOSE int fd = create(folder, name);

    write_all(fd, text, strlen(text));
}

static void lay_out(const struct repository *repository, const char *folder, size_t digits)
{
    const struct review *review = repository->review;
    AUTO_FREE char *hosts = xasprintf("%s/%.*s/objects\n", review->folder, (int)repository->length,
                                      repository->first->path);

    put_text(folder, "HEAD", "ref: refs/heads/none\n");
    put_text(folder, "refs/.keep", "");
    put_text(folder, "objects/info/alternates", review->root >= 0 ? hosts : "");
    if (digits == SHA256_DIGITS)
        put_text(folder, "config",
                 "[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n");
    for (const struct change *change = repository->first; change < repository->end; change++) {
        const char *name = name_in(repository, change);

        if (change->after.size > LARGEST_OBJECT ||
            (fnmatch("objects/[0-9a-f][0-9a-f]/*", name, FNM_PATHNAME) != 0 &&
             fnmatch("objects/pack/pack-*.pack", name, FNM_PATHNAME) != 0 &&
             fnmatch("objects/pack/pack-*.idx", name, FNM_PATHNAME) != 0))
            continue;
        AUTO_CLOSE int fd = create(folder, name);

        content_copy(review, change, fd);
    }
}

static char *ask_for_commits(const struct repository *repository, const char *tips, size_t digits)
{
    AUTO_FREE char *folder = xasprintf("%s/sbx-diff.XXXXXX", temporary_folder());
    const char *const arguments[] = {"--git-dir",
                                     folder,
                                     "rev-list",
                                     "--format=%h %s",
                                     "--ignore-missing",
                                     "--stdin",
                                     "--not",
                                     "--alternate-refs",
                                     NULL};
    char *answer = NULL;
    sigset_t all, before;

    /* Signals wait until the folder has gone. One from the terminal ends git meanwhile. */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    if (mkdtemp(folder)) {
        lay_out(repository, folder, digits);
        answer = git_ask(arguments, tips, strlen(tips), NULL);
        tree_remove(AT_FDCWD, folder);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return answer;
}

/* Returns whether git was asked. */
static bool add_commits(const struct repository *repository, struct strings *commits)
{
    AUTO_FREE char *tips = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&tips, &size);
    size_t digits = out ? list_tips(repository, out) : 0;

    if (!out || fclose(out) != 0 || !digits)
        return false;
    AUTO_FREE char *answer = ask_for_commits(repository, tips, digits);
    int work_tree = (int)(repository->length - strlen(".git"));

    for (char *rest = answer, *line; (line = strsep(&rest, "\n"));) {
        if (!*line || after_prefix(line, "commit "))
            continue;
        strings_push(commits,
                     work_tree ? xasprintf("%s (in %.*s)", line, work_tree, repository->first->path)
                               : xstrdup(line));
    }
    return true;
}

struct strings commits_find(const struct review *review)
{
    const struct change *end = review->set.items + review->set.count;
    struct strings commits = {0};
    size_t asked = 0;

    for (const struct change *change = review->set.items;
         change < end && asked < MOST_REPOSITORIES;) {
        struct repository repository = {review, change, change + 1,
                                        git_folder_length(change->path)};
        AUTO_FREE char *path = xstrndup(change->path, repository.length);

        while (*path && repository.end < end && path_under(repository.end->path, path))
            repository.end++;
        asked += *path && add_commits(&repository, &commits);
        change = repository.end;
    }
    return commits;
}
