/* Reads the new commits by running git in a sandbox. git gets a temporary repository with the new
 * objects, the host's objects as an alternate, and none of the sandbox's git settings. */
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"
#include "changes/git-index.h"
#include "cmd/diff/content.h"
#include "cmd/diff/jailed.h"
#include "cmd/diff/overview.h"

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

    return change->chosen && change->after.type == TYPE_FILE && *rest ? rest + 1 : "";
}

/* Prints the object ids in the changed references. Returns an id's length, or 0 for none. */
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

/* The sandbox chose the path, so it must not lead git to some other folder. */
static char *name_hosts_objects(const struct repository *repository)
{
    const struct review *review = repository->review;
    AUTO_FREE char *path =
        xasprintf("%.*s/objects", (int)repository->length, repository->first->path);
    AUTO_FREE char *whole = path_join(review->folder, path);
    AUTO_CLOSE int objects = open_resolved(review->root, path, O_PATH | O_DIRECTORY,
                                           RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);

    return objects < 0 || strchr(whole, '\n') ? xstrdup("") : take_pointer(&whole);
}

static void lay_out(const struct repository *repository, const char *folder, size_t digits)
{
    const struct review *review = repository->review;
    AUTO_FREE char *hosts = name_hosts_objects(repository);

    put_text(folder, "HEAD", "ref: refs/heads/none\n");
    put_text(folder, "refs/.keep", "");
    put_text(folder, "objects/info/alternates", hosts);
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

/* Grants the host's whole .git, since git also reads the references of an alternate. */
static char *ask_in_jail(const struct repository *repository, const char *folder,
                         const struct strings *words, const char *tips, size_t *size)
{
    AUTO_FREE char *objects = name_hosts_objects(repository);
    AUTO_FREE char *hosts = *objects ? path_parent(objects) : NULL;
    AUTO(strings_free) struct strings git = {0};
    struct error ignored;

    if (jailed_command(&git, "git", folder, hosts, &ignored) < 0)
        return NULL;
    return git_ask(&git, (const char *const *)words->items, tips, strlen(tips), size);
}

/* Runs `git log` on the new commits, with `options`, which may end in paths. Returns NULL if no
 * reference has changed, or if git cannot be run. */
static char *log_commits(const struct repository *repository, const struct strings *options,
                         size_t *size)
{
    /* The first options override the caller's own git settings. */
    static const char *const log[] = {"--literal-pathspecs", "log",        "--no-show-signature",
                                      "--no-color",          "--no-notes", "--no-follow",
                                      "--ignore-missing",    "--stdin",    "--not",
                                      "--alternate-refs"};
    AUTO_FREE char *folder = xasprintf("%s/sbx-diff.XXXXXX", temporary_folder());
    AUTO_FREE char *tips = NULL;
    size_t length = 0;
    FILE *out = xopen_memstream(&tips, &length);
    size_t digits = list_tips(repository, out);
    char *answer = NULL;
    sigset_t all, before;

    xclose_memstream(out);
    if (!digits)
        return NULL;
    /* Block signals until the folder is removed. A terminal's signal still ends git. */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    if (mkdtemp(folder)) {
        AUTO(strings_free) struct strings words = {0};

        strings_push(&words, xasprintf("--git-dir=%s", folder));
        for (size_t i = 0; i < COUNT(log); i++)
            strings_add(&words, log[i]);
        for (size_t i = 0; i < options->count; i++)
            strings_add(&words, options->items[i]);
        lay_out(repository, folder, digits);
        answer = ask_in_jail(repository, folder, &words, tips, size);
        tree_remove(AT_FDCWD, folder);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return answer;
}

static struct repository repository_at(const struct review *review, const char *path)
{
    const struct change *first = &review->set.items[changeset_seek(&review->set, path)];
    struct repository repository = {review, first, first, strlen(path)};

    while (repository.end < review->set.items + review->set.count &&
           path_under(repository.end->path, path))
        repository.end++;
    return repository;
}

/* Returns whether git was run. */
static bool add_commits(const struct repository *repository, struct strings *commits)
{
    AUTO(strings_free) struct strings options = strings_split("--format=%h %s", '\n');
    AUTO_FREE char *answer = log_commits(repository, &options, NULL);
    int work_tree = (int)(repository->length - strlen(".git"));

    for (char *rest = answer, *line; (line = strsep(&rest, "\n")) && *line;)
        strings_push(commits,
                     work_tree ? xasprintf("%s (in %.*s)", line, work_tree, repository->first->path)
                               : xstrdup(line));
    return answer;
}

struct strings commits_find(const struct review *review)
{
    struct strings commits = {0};
    size_t asked = 0;

    for (size_t i = 0; i < review->set.count && asked < MOST_REPOSITORIES;) {
        const char *first = review->set.items[i++].path;
        AUTO_FREE char *path = xstrndup(first, git_folder_length(first));

        if (!*path)
            continue;
        const struct repository repository = repository_at(review, path);

        asked += add_commits(&repository, &commits);
        i = (size_t)(repository.end - review->set.items);
    }
    return commits;
}

/* Whether a line of `git log --raw`, which ends in the new object's id and a status, shows that the
 * file was deleted or emptied. */
static bool is_loss(const char *line)
{
    const char *status = strrchr(line, ' ');
    const char *name = status ? memrchr(line, ' ', (size_t)(status - line)) : NULL;
    size_t digits = name ? (size_t)(status - ++name) : 0;
    struct digest empty = {0};

    if (digits != SHA1_DIGITS && digits != SHA256_DIGITS)
        return false;
    git_name_of_empty(empty.bytes, digits / 2);
    return streq(status, " D") || strncmp(name, digest_format(&empty).text, digits) == 0;
}

char *commits_find_loss(const struct review *review, const char *repository,
                        const struct strings *paths)
{
    AUTO(strings_free)
    struct strings options =
        strings_split("--format= --raw -z --no-abbrev --no-renames --full-history --root --", ' ');
    size_t size = 0;

    for (size_t i = 0; i < paths->count; i++)
        strings_add(&options, paths->items[i]);
    if (!review->set.count)
        return NULL;
    const struct repository changes = repository_at(review, repository);
    AUTO_FREE char *answer = log_commits(&changes, &options, &size);

    /* Each line is followed by its path. */
    for (const char *line = answer, *path; answer && line < answer + size;
         line = path + strlen(path) + 1) {
        path = line + strlen(line) + 1;
        if (path >= answer + size)
            break;
        if (is_loss(line))
            return xstrdup(path);
    }
    return NULL;
}
