/* npm's cache has an index of what it has fetched, with each URL as it was written: with the
 * password, if the registry's URL had one. Reading the index takes longer than a start, so the
 * answer is remembered until npm has run again. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/atomic-file.h"
#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"
#include "sensitive/table.h"
#include "state/cache.h"
#include "toolchain/steps.h"

enum { LARGEST_ENTRY = 1 << 20, DEEPEST = 4 };

/* Every run of npm writes a log, and every download passes through tmp. */
static const char *const changing[] = {"../_logs", "tmp", "index-v5"};

/* Stops the walk at a login, or at a file that cannot be checked. */
static int check_entry(const struct tree_entry *entry, unsigned char type, void *unused)
{
    (void)unused;
    if (type != DT_REG)
        return type == DT_DIR || entry->depth == 0 ? TREE_DESCEND : TREE_SKIP;
    AUTO_FREE char *text = read_file(entry->folder, entry->name, LARGEST_ENTRY, NULL);
    AUTO_FREE char *plain = text ? text_without_logins(text) : NULL;

    if (!text)
        host_call_failed(entry->path);
    return (text ? streq(plain, text) : errno == ENOENT) ? TREE_SKIP : -1;
}

static char *describe_state(const char *folder)
{
    char *state = xstrdup(folder);

    for (size_t i = 0; i < COUNT(changing); i++) {
        AUTO_FREE char *path = path_join(folder, changing[i]), *before = state;
        struct stat status = {0};

        host_stat(path, &status);
        state = xasprintf("%s %ju", before, (uintmax_t)from_timespec(status.st_ctim));
    }
    return state;
}

static bool has_login(const char *folder, const char *index, bool remembers)
{
    AUTO_FREE char *state = describe_state(folder), *answers = cache_find("npm"), *made = NULL;
    AUTO_FREE char *name = xasprintf("%08" PRIx32, bytes_hash(folder, strlen(folder)));
    AUTO_FREE char *path = answers ? path_join(answers, name) : NULL;
    AUTO_FREE char *old = path ? read_file(AT_FDCWD, path, LARGEST_ENTRY, NULL) : NULL;
    struct error ignored;

    if (old && *old && streq(old + 1, state))
        return *old != 'n';
    const bool found =
        tree_walk(AT_FDCWD, index, &(struct tree_visitor){DEEPEST, .enter = check_entry}) < 0;
    AUTO_CLOSE int cache =
        remembers && !(found && is_inconclusive(errno)) ? cache_open("npm", &made, &ignored) : -1;
    AUTO_FREE char *answer = xasprintf("%c%s", found ? 'y' : 'n', state);

    if (cache >= 0)
        atomic_write(cache, NULL, name, 0600, answer, strlen(answer));
    return found;
}

void replace_npm_index(struct view *view, const struct toolchain_request *request,
                       const char *inside, const char *host)
{
    AUTO_FREE char *index = path_join(host, "index-v5"), *path = path_join(inside, "index-v5");
    struct stat status;

    if (host_lstat(index, &status) == 0 && S_ISDIR(status.st_mode) && !view_find(view, path) &&
        has_login(host, index, request->spec->state_folder))
        view_make(view, NODE_PRIVATE, FROM_CACHE, path, NULL);
}
