#include "changes/manifest.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/json-read.h"
#include "base/strings.h"
#include "base/text.h"
#include "base/xattrs.h"

static const char *member_text(const struct json *object, const char *key, enum json_type type)
{
    const struct json *member = json_member(object, key);

    return member && member->type == type ? member->text : NULL;
}

static int invalid(const char *key, struct error *error)
{
    return fail(error, "\"%s\" is missing or not valid", key);
}

static int read_number(const struct json *object, const char *key, uint64_t *number,
                       struct error *error)
{
    enum { MOST_DIGITS = 18 };
    const char *text = member_text(object, key, JSON_NUMBER);

    if (!text || text[strspn(text, "0123456789")] || strlen(text) > MOST_DIGITS)
        return invalid(key, error);
    *number = strtoull(text, NULL, 10);
    return 0;
}

static char *read_path(const struct json *object, const char *key, struct error *error)
{
    const char *text = member_text(object, key, JSON_STRING);
    AUTO_FREE char *path = text ? text_percent_decode(text) : NULL;

    if (path && *path)
        return take_pointer(&path);
    invalid(key, error);
    return NULL;
}

/* Whether the path has only names: no ".", no "..", and slashes only between names. */
static bool is_plain(const char *path)
{
    for (const char *name = path;; name++) {
        size_t length = strcspn(name, "/");

        if (length > NAME_MAX || (length <= 2 && strspn(name, ".") == length))
            return false;
        name += length;
        if (!*name)
            return name - path < PATH_MAX;
    }
}

/* A missing key is no failure. */
static int read_digest(const struct json *object, const char *key, bool *found,
                       struct digest *digest, struct error *error)
{
    const char *hash = member_text(object, key, JSON_STRING);

    if (!json_member(object, key))
        return 0;
    *found = true;
    return hash && digest_parse(hash, digest) ? 0 : invalid(key, error);
}

/* A missing key is no failure. */
static int read_time(const struct json *object, const char *key, struct timespec *time,
                     struct error *error)
{
    enum { FRACTION_DIGITS = 9 };
    const char *text = member_text(object, key, JSON_STRING);
    char *point = NULL;

    if (!json_member(object, key))
        return 0;
    time->tv_sec = strtoll(text ?: "", &point, 10);
    if (*point != '.' || strspn(point + 1, "0123456789") != FRACTION_DIGITS ||
        point[FRACTION_DIGITS + 1])
        return invalid(key, error);
    time->tv_nsec = strtol(point + 1, NULL, 10);
    return 0;
}

static int read_file_facts(const struct json *object, struct file_info *info, struct error *error)
{
    if (read_digest(object, "sha256", &info->hashed, &info->digest, error) < 0 ||
        read_digest(object, "sparse_sha256", &info->sparse, &info->digest, error) < 0 ||
        read_digest(object, "git_index", &info->indexed, &info->index, error) < 0 ||
        read_time(object, "mtime", &info->modified, error) < 0)
        return -1;
    info->hashed |= info->sparse;
    return read_number(object, "size", &info->size, error);
}

/* `special` is the manifest's name for TYPE_SPECIAL on this side of a change. */
static int read_file_info(const struct json *object, const char *special, struct file_info *info,
                          struct error *error)
{
    const char *type = member_text(object, "type", JSON_STRING);
    const char *mode = member_text(object, "mode", JSON_STRING);
    const char *xattrs = member_text(object, "xattrs", JSON_STRING);

    if (!object)
        return 0;
    for (enum file_type each = TYPE_FILE; type && each <= TYPE_SPECIAL; each++)
        if (streq(type, each == TYPE_SPECIAL ? special : file_type_name(each)))
            info->type = each;
    if (info->type == TYPE_NONE)
        return invalid("type", error);
    if (!mode || !*mode || mode[strspn(mode, "01234567")] || strlen(mode) > strlen("7777"))
        return invalid("mode", error);
    if (json_member(object, "xattrs") && !(xattrs && xattrs_are_valid(xattrs)))
        return invalid("xattrs", error);
    info->xattrs = xattrs ? xstrdup(xattrs) : NULL;
    info->mode = (mode_t)strtoul(mode, NULL, 8) & ACCESSPERMS;
    if (info->type != TYPE_LINK)
        return info->type == TYPE_FILE ? read_file_facts(object, info, error) : 0;
    info->mode = ACCESSPERMS;
    info->target = read_path(object, "target", error);
    return info->target && strlen(info->target) < PATH_MAX ? 0 : invalid("target", error);
}

static int read_hiding(struct changeset *set, const struct json *object, struct error *error)
{
    const struct json *list = json_member(object, "paths");
    AUTO_FREE char *index = read_path(object, "index", error);

    if (!index || !is_plain(index) || !list)
        return invalid("hidden", error);
    changeset_add_hiding(set, (struct hiding){.index = take_pointer(&index)});
    for (size_t i = 0; i < list->count; i++) {
        char *path = text_percent_decode(list->items[i].text ?: "%");

        if (!path)
            return invalid("hidden", error);
        strings_push(&set->hidings[set->hiding_count - 1].paths, path);
    }
    return 0;
}

static int read_origin(const struct changeset *set, const struct json *line, struct change *change,
                       struct error *error)
{
    uint64_t origin = 0;

    if (!json_member(line, "hard_link"))
        return 0;
    if (read_number(line, "hard_link", &origin, error) < 0 || origin >= set->count ||
        change->after.type != TYPE_FILE || set->items[origin].origin != NO_CHANGE ||
        !files_alike(&change->after, &set->items[origin].after) ||
        (change->after.hashed && !files_share_content(&change->after, &set->items[origin].after)))
        return invalid("hard_link", error);
    change->origin = origin;
    return 0;
}

static int read_change(const struct manifest_reader *reader, const struct json *line,
                       const char *op, struct error *error)
{
    struct changeset *set = reader->set;
    AUTO(change_free) struct change change = {read_path(line, "path", error), .origin = NO_CHANGE};
    const struct json *raced = json_member(line, "raced");

    if (!change.path ||
        read_file_info(json_member(line, "old"), "special", &change.before, error) < 0 ||
        read_file_info(json_member(line, "new"), "fifo", &change.after, error) < 0 ||
        read_origin(set, line, &change, error) < 0)
        return -1;
    if (!is_plain(change.path))
        return fail(error, "'%s' is not a plain path within the folder", change.path);
    if (change_subject(&change)->type == TYPE_NONE ||
        !streq(op, change_op_name(change_op(&change))))
        return invalid("op", error);
    if (change.after.type == TYPE_FILE && !change.after.hashed && !reader->lacks_new_hashes)
        return invalid("new", error);
    change.raced = raced && !(raced->type == JSON_BOOL && !raced->boolean);
    const char *refusal = changeset_admit(set, &change);

    if (refusal)
        return fail(error, "'%s': %s", change.path, refusal);
    change = (struct change){0};
    return 0;
}

static int read_omission(struct changeset *set, const struct json *line, struct error *error)
{
    AUTO_FREE char *path = read_path(line, "path", error);
    const char *reason = member_text(line, "reason", JSON_STRING);

    if (!path || !reason)
        return invalid(path ? "reason" : "path", error);
    changeset_omit(set, path, reason);
    return 0;
}

static int read_head(struct manifest_reader *reader, const struct json *line, struct error *error)
{
    if (read_number(line, "version", &reader->version, error) < 0 || reader->version < 1 ||
        reader->version > MANIFEST_VERSION)
        return invalid("version", error);
    char *folder = reader->set->folder = read_path(line, "folder", error);

    if (!folder || *folder != '/' || (folder[1] && !is_plain(folder + 1)))
        return invalid("folder", error);
    struct timespec began = {0};

    if (read_number(line, "changes", &reader->promised, error) < 0 ||
        read_time(line, "began", &began, error) < 0)
        return -1;
    reader->set->began = from_timespec(began);
    const struct json *hidden = json_member(line, "hidden");

    for (size_t i = 0; hidden && i < hidden->count; i++)
        if (read_hiding(reader->set, &hidden->items[i], error) < 0)
            return -1;
    return read_number(line, "omitted", &reader->omitted, error);
}

static int read_object(struct manifest_reader *reader, const struct json *line, struct error *error)
{
    const char *op = member_text(line, "op", JSON_STRING);

    if (reader->lines == 1)
        return read_head(reader, line, error);
    if (!op)
        return invalid("op", error);
    if (streq(op, "omitted"))
        return read_omission(reader->set, line, error);
    if (read_change(reader, line, op, error) < 0)
        return -1;
    reader->bound += manifest_line_bound(&reader->set->items[reader->set->count - 1]);
    return reader->bound > MANIFEST_MOST_CHANGE_BYTES ? fail(error, "too many changes") : 0;
}

int manifest_read_line(struct manifest_reader *reader, const char *line, size_t length,
                       struct error *error)
{
    AUTO(json_free) struct json *object = json_parse(line, length, error);

    reader->lines++;
    if (!object)
        return fail(error, "line %zu of the manifest is not JSON", reader->lines);
    if (read_object(reader, object, error) == 0)
        return 0;
    if (reader->version > MANIFEST_VERSION)
        return fail(error, "it has version %" PRIu64 ", which needs a newer sbx", reader->version);
    return error_context(error, "line %zu of the manifest", reader->lines);
}

/* Reads the whole lines in `text`, and moves what is left to its start. */
static int read_lines(struct manifest_reader *reader, char *text, size_t *length,
                      struct error *error)
{
    char *line = text, *end = text + *length;

    for (char *stop; (stop = memchr(line, '\n', (size_t)(end - line))); line = stop + 1)
        if (manifest_read_line(reader, line, (size_t)(stop - line), error) < 0)
            return -1;
    *length = (size_t)(end - line);
    memmove(text, line, *length);
    if (*length == MANIFEST_MOST_LINE)
        return fail(error, "line %zu of the manifest is too long", reader->lines + 1);
    return 0;
}

int manifest_read(struct manifest_reader *reader,
                  ssize_t (*read)(void *source, char *into, size_t room, struct error *error),
                  void *source, struct error *error)
{
    AUTO_FREE char *text = xcalloc(MANIFEST_MOST_LINE, 1);
    size_t held = 0;
    ssize_t got;

    while ((got = read(source, text + held, MANIFEST_MOST_LINE - held, error)) > 0) {
        held += (size_t)got;
        if (read_lines(reader, text, &held, error) < 0)
            return -1;
    }
    if (got < 0)
        return -1;
    if (held)
        return fail(error, "the last line of the manifest has no end");
    if (!reader->lines || reader->set->count != reader->promised ||
        reader->set->omitted > reader->omitted)
        return fail(error, "the manifest does not have the lines that its head counts");
    reader->set->omitted = reader->omitted;
    return 0;
}
