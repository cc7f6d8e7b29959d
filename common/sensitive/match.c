/* Matching names against the table. A search does so for every file, and so not with fnmatch(). */
#include <fcntl.h>
#include <limits.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/host.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/strings.h"
#include "sensitive/table.h"

/* The same for a letter in either case. */
static unsigned char folded(char letter)
{
    return (unsigned char)letter | ('a' ^ 'A');
}

const char *sensitive_match(const struct sensitive *row, const char *name)
{
    const char *pattern = row->pattern;

    if (*pattern != '*' && folded(*pattern) != folded(*name))
        return NULL;
    size_t head = strcspn(pattern, "*/"), length = strlen(name);

    if (strncasecmp(pattern, name, head) != 0)
        return NULL;
    if (pattern[head] != '*')
        return length == head ? pattern + head : NULL;
    const char *tail = pattern + head + 1;

    return length >= head + strlen(tail) && strcasecmp(name + length - strlen(tail), tail) == 0
               ? ""
               : NULL;
}

/* Rows by one letter of their patterns. */
struct rows_by_letter {
    const struct sensitive **rows[UCHAR_MAX + 1];
    size_t counts[UCHAR_MAX + 1];
};

static void file_under(struct rows_by_letter *index, char letter, const struct sensitive *row)
{
    const struct sensitive ***rows = &index->rows[folded(letter)];
    size_t *count = &index->counts[folded(letter)];

    *rows = array_grow(*rows, *count, sizeof(const struct sensitive *));
    (*rows)[(*count)++] = row;
}

static char last_letter(const char *text)
{
    return text[strlen(text) - 1];
}

static struct rows_by_letter by_first, by_last, dependencies_by_last;

static void index_table(void)
{
    static bool is_done;

    for (const struct sensitive *row = sensitive_table(); !is_done && row->pattern; row++) {
        if (row->kind == DEPENDENCIES)
            file_under(&dependencies_by_last, last_letter(row->pattern), row);
        else if (row->scope >= IN_HOME)
            continue;
        else if (*row->pattern == '*')
            file_under(&by_last, last_letter(row->pattern), row);
        else
            file_under(&by_first, *row->pattern, row);
    }
    is_done = true;
}

static bool matches_any(const struct rows_by_letter *index, char letter, const char *name)
{
    for (size_t i = 0; i < index->counts[folded(letter)]; i++)
        if (sensitive_match(index->rows[folded(letter)][i], name))
            return true;
    return false;
}

bool is_sensitive_name(const char *name)
{
    index_table();
    return matches_any(&by_first, *name, name) || matches_any(&by_last, last_letter(name), name) ||
           strcasecmp(name, ".git") == 0 || strcasecmp(name, "HEAD") == 0;
}

static bool has_beside(const char *path, const char *name)
{
    AUTO_FREE char *folder = path_parent(path), *other = path_join(folder, name);
    struct stat status;

    return host_lstat(other, &status) == 0;
}

bool is_dependency_folder(const char *path)
{
    const unsigned char letter = folded(last_letter(path));
    const size_t length = strlen(path);

    index_table();
    for (size_t i = 0; i < dependencies_by_last.counts[letter]; i++) {
        const struct sensitive *row = dependencies_by_last.rows[letter][i];
        const char *end =
            length > strlen(row->pattern) ? path + length - strlen(row->pattern) : NULL;

        if (end && end[-1] == '/' && streq(end, row->pattern) &&
            (!row->beside || has_beside(path, row->beside)))
            return true;
    }
    return false;
}

bool is_among_dependencies(const char *folder, const char *top)
{
    AUTO_FREE char *path = xstrdup(folder);

    for (char *end = strchr(path, '\0'); end > path && end >= path + strlen(top);
         end = strrchr(path, '/')) {
        *end = '\0';
        if (is_dependency_folder(path))
            return true;
    }
    return false;
}

static bool has_entry(int at, const char *path, const char *name)
{
    AUTO_FREE char *entry = xasprintf("%s/%s", path, name);
    struct stat status;

    if (fstatat(at, entry, &status, AT_SYMLINK_NOFOLLOW) == 0)
        return true;
    host_call_failed(entry);
    return false;
}

bool is_git_folder(int at, const char *path)
{
    return has_entry(at, path, "HEAD") &&
           (has_entry(at, path, "commondir") ||
            (has_entry(at, path, "objects") && has_entry(at, path, "refs")));
}
