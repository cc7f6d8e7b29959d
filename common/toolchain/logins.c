/* Credentials in the caches of HTTP clients. npm records each URL as it was written, with its
 * password. And npm, pip and uv record the Authorization header, if the server has said that its
 * answer varies with that.
 *
 * Reading a large cache takes longer than a start, so the answer is remembered: for an hour, or
 * until npm has run again. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/atomic-file.h"
#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"
#include "sensitive/filter.h"
#include "sensitive/table.h"
#include "state/cache.h"
#include "toolchain/steps.h"

#define HOUR (3600 * SECOND)

enum { DEEPEST = 8, FEWEST_REMEMBERED = 64 };

static const struct index {
    const char *cache;
    const char *folders; /* a pattern */
    const char *files;   /* patterns for the records of requests */
    size_t tail;         /* how much of a record's end to read: an answer may come before it */
} indexes[] = {
    {"npm", "index-v*", "*", 1 << 20},
    {"pip", "http*", "*[0-9a-f]", 4096},
    {"uv", "[sw]*-v*", "*.http *.rkyv *.msgpack", 4096},
};

struct reader {
    const struct index *index;
    char *buffer;
    size_t entries;
};

static bool has_credential(const char *text, const struct index *index)
{
    enum { NEAR = 32 };
    AUTO_FREE char *plain = streq(index->cache, "npm") ? text_without_logins(text) : NULL;

    for (const char *at = text; (at = strcasestr(at, "authorization")); at++) {
        AUTO_FREE char *after = xstrndup(at, NEAR);

        if (strcasestr(after, "basic ") || strcasestr(after, "bearer ") ||
            strcasestr(after, "token "))
            return true;
    }
    return plain && !streq(plain, text);
}

/* Stops the walk at a credential, or at a file that cannot be checked. */
static int check_entry(const struct tree_entry *entry, unsigned char type, void *context)
{
    struct reader *reader = context;
    const size_t tail = reader->index->tail;

    reader->entries++;
    /* uv unpacks a source distribution in src. */
    if (type != DT_REG || !matches_any(reader->index->files, entry->name))
        return entry->depth == 0 ||
                       (type == DT_DIR && entry->depth < DEEPEST && !streq(entry->name, "src"))
                   ? TREE_DESCEND
                   : TREE_SKIP;
    AUTO_CLOSE int file = open_regular(entry->folder, entry->name);
    const off_t size = file < 0 ? -1 : lseek(file, 0, SEEK_END);
    const ssize_t length =
        size < 0 ? -1 : pread(file, reader->buffer, tail, MAX(size - (off_t)tail, 0));

    /* What the caller cannot read, the sandbox cannot either. */
    if (length < 0)
        return errno == ENOENT || errno == EACCES ? TREE_SKIP : -1;
    for (ssize_t i = 0; i < length; i++)
        if (!reader->buffer[i])
            reader->buffer[i] = ' ';
    reader->buffer[length] = '\0';
    errno = 0;
    return has_credential(reader->buffer, reader->index) ? -1 : TREE_SKIP;
}

/* Each run of npm writes a log, and each of its downloads passes through tmp. */
static char *describe_state(const char *folder)
{
    static const char *const changing[] = {".", "../tmp", "../../_logs"};
    char *state = xasprintf("%s %ju", folder, (uintmax_t)(clock_read(CLOCK_REALTIME) / HOUR));

    for (size_t i = 0; i < COUNT(changing); i++) {
        AUTO_FREE char *path = path_join(folder, changing[i]), *before = state;
        struct stat status = {0};

        host_stat(path, &status);
        state = xasprintf("%s %ju", before, (uintmax_t)from_timespec(status.st_ctim));
    }
    return state;
}

static bool holds_credential(const struct index *index, const char *folder, bool remembers)
{
    AUTO_FREE char *state = describe_state(folder), *answers = cache_find("logins"), *made = NULL;
    AUTO_FREE char *name = xasprintf("%08" PRIx32, bytes_hash(folder, strlen(folder)));
    AUTO_FREE char *path = answers ? path_join(answers, name) : NULL;
    AUTO_FREE char *old = path ? read_file(AT_FDCWD, path, strlen(state) + 1, NULL) : NULL;
    struct error ignored;

    if (old && *old && streq(old + 1, state))
        return *old != 'n';
    AUTO_FREE char *buffer = xcalloc(index->tail + 1, 1);
    struct reader reader = {index, .buffer = buffer};
    const struct tree_visitor visitor = {DEEPEST, check_entry, .context = &reader};
    const bool found = tree_walk(AT_FDCWD, folder, &visitor) < 0;

    if (found && is_inconclusive(errno)) {
        host_call_failed(folder);
        return true;
    }
    AUTO_CLOSE int cache = remembers && reader.entries >= FEWEST_REMEMBERED
                               ? cache_open("logins", &made, &ignored)
                               : -1;
    AUTO_FREE char *answer = xasprintf("%c%s", found ? 'y' : 'n', state);

    if (cache >= 0)
        atomic_write(cache, NULL, name, 0600, answer, strlen(answer));
    return found;
}

void cover_logins(struct view *view, const struct toolchain_request *request, const char *name,
                  const char *inside, const char *host)
{
    const struct index *index = indexes;

    while (index < indexes + COUNT(indexes) && !streq(index->cache, name))
        index++;
    if (index == indexes + COUNT(indexes))
        return;
    AUTO(strings_free) struct strings folders = find_within(host, index->folders);

    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *path = path_join(inside, path_name(folders.items[i]));
        struct stat status;

        if (host_lstat(folders.items[i], &status) == 0 && S_ISDIR(status.st_mode) &&
            !view_find(view, path) &&
            holds_credential(index, folders.items[i], request->spec->state_folder))
            view_make(view, NODE_PRIVATE, FROM_CACHE, path, NULL);
    }
}
