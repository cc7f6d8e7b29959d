#include "changes/git-index.h"

#include <endian.h>
#include <limits.h>
#include <stdlib.h>

#include "base/path.h"

enum {
    HEADER_SIZE = 12,
    MTIME_OFFSET = 8,
    MODE_OFFSET = 24,
    UID_OFFSET = 28,
    GID_OFFSET = 32,
    SIZE_OFFSET = 36,
    STAT_SIZE = 40,
    EXTENSION_HEADER_SIZE = 8,
    FLAG_EXTENDED = 0x4000,
    FLAG_LENGTH = 0x0fff,
    EXTENDED_SKIP_WORKTREE = 0x4000,
};

struct cursor {
    const char *next, *end;
};

struct parser {
    struct cursor cursor;
    bool is_compressed;
    const struct strings *wanted; /* or NULL for all */
    size_t next_wanted;
    const struct owner *owners; /* the old and the new, if the data is to be changed; or NULL */
    char path[FLAG_LENGTH + 1]; /* of the last entry */
};

static const char *take(struct cursor *cursor, size_t length)
{
    if (length > (size_t)(cursor->end - cursor->next))
        return NULL;
    cursor->next += length;
    return cursor->next - length;
}

static uint32_t number_at(const char *bytes, size_t size)
{
    uint32_t number = 0;

    for (size_t i = 0; i < size; i++)
        number = number << CHAR_BIT | (unsigned char)bytes[i];
    return number;
}

static bool take_flags(struct cursor *cursor, uint16_t *flags)
{
    const char *bytes = take(cursor, sizeof(*flags));

    *flags = bytes ? (uint16_t)number_at(bytes, sizeof(*flags)) : 0;
    return bytes;
}

/* Version 4 starts a path with how much of the end of the previous one to drop. */
static bool take_shared_length(struct cursor *cursor, const char *previous, size_t *shared)
{
    size_t dropped = 0;

    for (const char *byte; dropped < PATH_MAX && (byte = take(cursor, 1));) {
        dropped |= *byte & 0x7f;
        if (!(*byte & 0x80)) {
            *shared = strlen(previous) - dropped;
            return dropped <= strlen(previous);
        }
        dropped = (dropped + 1) << 7;
    }
    return false;
}

static size_t padded(size_t entry_size)
{
    return (entry_size + 7) & ~(size_t)7;
}

/* The entries are sorted like `wanted`, so one pass over both is enough. */
static bool is_wanted(struct parser *parser)
{
    for (; parser->wanted && parser->next_wanted < parser->wanted->count; parser->next_wanted++) {
        const char *start = parser->wanted->items[parser->next_wanted];
        int order = strncmp(parser->path, start, strlen(start));

        if (order <= 0)
            return order == 0;
    }
    return !parser->wanted;
}

static void replace_number(const char *bytes, uint32_t old, uint32_t new)
{
    if (number_at(bytes, sizeof(old)) == old)
        memcpy((char *)bytes, &(uint32_t){htobe32(new)}, sizeof(new));
}

static bool take_entry(struct git_index *index, struct parser *parser)
{
    struct cursor *cursor = &parser->cursor;
    struct git_entry entry = {.fixed = take(cursor, STAT_SIZE + index->hash_size)};
    size_t shared = 0;

    if (!entry.fixed || !take_flags(cursor, &entry.flags) ||
        ((entry.flags & FLAG_EXTENDED) && !take_flags(cursor, &entry.extended_flags)) ||
        (parser->is_compressed && !take_shared_length(cursor, parser->path, &shared)))
        return false;
    size_t length = strnlen(cursor->next, (size_t)(cursor->end - cursor->next));
    const char *rest = take(cursor, length + 1);
    size_t size = (size_t)(cursor->next - entry.fixed);

    if (!rest || shared + length != (entry.flags & FLAG_LENGTH) ||
        (!parser->is_compressed && !take(cursor, padded(size) - size)))
        return false;
    memcpy(parser->path + shared, rest, length + 1);
    if (parser->owners) {
        replace_number(entry.fixed + UID_OFFSET, parser->owners[0].uid, parser->owners[1].uid);
        replace_number(entry.fixed + GID_OFFSET, parser->owners[0].gid, parser->owners[1].gid);
    }
    if (!is_wanted(parser))
        return true;
    entry.path = xstrdup(parser->path);
    entry.flags &= (uint16_t) ~(FLAG_EXTENDED | FLAG_LENGTH);
    index->entries = array_grow(index->entries, index->count, sizeof(entry));
    index->entries[index->count++] = entry;
    return true;
}

/* Returns the extension's header, which starts with its name; or NULL. */
static const char *take_extension(struct cursor *cursor)
{
    const char *header = take(cursor, EXTENSION_HEADER_SIZE);

    return header && take(cursor, number_at(header + 4, 4)) ? header : NULL;
}

static struct cursor extensions_of(const struct git_index *index)
{
    return (struct cursor){index->extensions, index->extensions + index->extensions_size};
}

static bool parse_with(struct git_index *index, const char *data, size_t size, size_t hash_size,
                       const struct strings *wanted, const struct owner *owners)
{
    *index = (struct git_index){.hash_size = hash_size};
    if (size < HEADER_SIZE + hash_size || memcmp(data, "DIRC", 4) != 0)
        return false;
    uint32_t version = number_at(data + 4, 4), count = number_at(data + 8, 4);
    struct parser parser = {{data + HEADER_SIZE, data + size - hash_size},
                            version == 4,
                            .wanted = wanted,
                            .owners = owners};
    size_t path_bytes = 0;

    if (version < 2 || version > 4)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        if (path_bytes > GIT_INDEX_MOST_BYTES || !take_entry(index, &parser))
            return false;
        path_bytes += strlen(parser.path);
    }
    struct cursor cursor = parser.cursor;

    index->extensions = cursor.next;
    index->extensions_size = (size_t)(cursor.end - cursor.next);
    while (cursor.next < cursor.end) {
        const char *extension = take_extension(&cursor);

        if (!extension)
            return false;
        index->is_split |= memcmp(extension, "link", 4) == 0;
    }
    return true;
}

/* The file does not say which hash function it uses, but it parses with only one of them. */
bool git_index_parse_some(struct git_index *index, const char *data, size_t size,
                          const struct strings *wanted)
{
    static const size_t hash_sizes[] = {SHA1_DIGEST_SIZE, SHA256_DIGEST_SIZE};

    for (size_t i = 0; i < COUNT(hash_sizes); i++) {
        if (parse_with(index, data, size, hash_sizes[i], wanted, NULL))
            return true;
        git_index_free(index);
    }
    return false;
}

bool git_index_parse(struct git_index *index, const char *data, size_t size)
{
    return git_index_parse_some(index, data, size, NULL);
}

bool git_index_change_owner(char *data, size_t size, struct owner old, struct owner new)
{
    static const struct strings none;
    struct git_index index;

    if (!git_index_parse_some(&index, data, size, &none))
        return false;
    parse_with(&index, data, size, index.hash_size, &none, (struct owner[]){old, new});
    digest_for_git(data, size - index.hash_size, data + size - index.hash_size, index.hash_size);
    return true;
}

void git_index_free(struct git_index *index)
{
    for (size_t i = 0; i < index->count; i++)
        free(index->entries[i].path);
    free(index->entries);
    *index = (struct git_index){0};
}

bool is_git_index_path(const char *path)
{
    return streq(path_name(path), "index") && strstr(path, ".git/");
}

static int compare_path(const void *path, const void *entry)
{
    return strcmp(path, ((const struct git_entry *)entry)->path);
}

const struct git_entry *git_index_find(const struct git_index *index, const char *path)
{
    if (!index->count)
        return NULL;
    return bsearch(path, index->entries, index->count, sizeof(*index->entries), compare_path);
}

bool git_entry_is_under(const struct git_entry *entry, const struct strings *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        if (path_under(entry->path, paths->items[i]))
            return true;
    return false;
}

void git_name_of_empty(void *name, size_t hash_size)
{
    static const char blob[] = "blob 0";

    digest_for_git(blob, sizeof(blob), name, hash_size);
}

bool git_entry_is_empty(const struct git_index *index, const struct git_entry *entry)
{
    return git_entry_has_content(index, entry, "", 0);
}

bool git_entry_has_stat(const struct git_entry *entry, const struct stat *status)
{
    return number_at(entry->fixed + MTIME_OFFSET, 4) == (uint32_t)status->st_mtim.tv_sec &&
           number_at(entry->fixed + MTIME_OFFSET + 4, 4) == (uint32_t)status->st_mtim.tv_nsec &&
           number_at(entry->fixed + SIZE_OFFSET, 4) == (uint32_t)status->st_size;
}

bool git_entry_has_content(const struct git_index *index, const struct git_entry *entry,
                           const char *data, size_t size)
{
    AUTO_FREE char *header = xasprintf("blob %zu", size);
    const size_t start = strlen(header) + 1;
    char name[SHA256_DIGEST_SIZE];

    header = xrealloc(header, start + size, 1);
    memcpy(header + start, data, size);
    digest_for_git(header, start + size, name, index->hash_size);
    return memcmp(entry->fixed + STAT_SIZE, name, index->hash_size) == 0;
}

bool git_entry_is_skipped(const struct git_entry *entry)
{
    return entry->extended_flags & EXTENDED_SKIP_WORKTREE;
}

void git_entry_set_skipped(struct git_entry *entry, bool skipped)
{
    if (skipped != git_entry_is_skipped(entry))
        entry->extended_flags ^= EXTENDED_SKIP_WORKTREE;
}

/* An extension whose name starts with a capital letter is optional: git can do without it. */
static bool is_required(const char *extension)
{
    return *extension < 'A' || *extension > 'Z';
}

struct digest git_index_digest(const struct git_index *index, const struct strings *hidden)
{
    struct cursor cursor = extensions_of(index);
    struct sha256_ctx state;

    digest_start(&state);
    for (size_t i = 0; i < index->count; i++) {
        struct git_entry entry = index->entries[i];

        if (git_entry_is_under(&entry, hidden))
            git_entry_set_skipped(&entry, false);
        const uint16_t flags[] = {htobe16(entry.flags), htobe16(entry.extended_flags)};

        digest_add(&state, entry.fixed + MODE_OFFSET, 4);
        digest_add(&state, entry.fixed + STAT_SIZE, index->hash_size);
        digest_add(&state, flags, sizeof(flags));
        digest_add(&state, entry.path, strlen(entry.path) + 1);
    }
    for (const char *extension; (extension = take_extension(&cursor));)
        if (is_required(extension))
            digest_add(&state, extension, (size_t)(cursor.next - extension));
    return digest_finish(&state);
}

static char *put_entry(char *out, const struct git_index *index, const struct git_entry *entry)
{
    size_t length = strlen(entry->path);
    const uint16_t flags[] = {
        htobe16((uint16_t)(entry->flags | length | (entry->extended_flags ? FLAG_EXTENDED : 0))),
        htobe16(entry->extended_flags)};
    char *end = mempcpy(out, entry->fixed, STAT_SIZE + index->hash_size);

    end = mempcpy(end, flags, entry->extended_flags ? sizeof(flags) : sizeof(flags[0]));
    end = mempcpy(end, entry->path, length + 1);
    return out + padded((size_t)(end - out));
}

char *git_index_format(const struct git_index *index, size_t *size)
{
    const uint32_t header[] = {htobe32(3), htobe32((uint32_t)index->count)};
    size_t room = HEADER_SIZE + index->extensions_size + index->hash_size;
    struct cursor cursor = extensions_of(index);

    for (size_t i = 0; i < index->count; i++)
        room += padded(STAT_SIZE + index->hash_size + 4 + strlen(index->entries[i].path) + 1);
    char *data = xcalloc(room, 1), *out = mempcpy(stpcpy(data, "DIRC"), header, sizeof(header));

    for (size_t i = 0; i < index->count; i++)
        out = put_entry(out, index, &index->entries[i]);
    /* The other optional extensions hold offsets or flags, which may be stale now. */
    for (const char *extension; (extension = take_extension(&cursor));)
        if (is_required(extension) || !memcmp(extension, "TREE", 4) ||
            !memcmp(extension, "REUC", 4))
            out = mempcpy(out, extension, (size_t)(cursor.next - extension));
    digest_for_git(data, (size_t)(out - data), out, index->hash_size);
    *size = (size_t)(out - data) + index->hash_size;
    return data;
}
