#include "changes/manifest.h"

#include <stdio.h>

#include "base/path.h"
#include "base/strings.h"
#include "base/text.h"

static void put_path(struct json_writer *writer, const char *key, const char *path)
{
    AUTO_FREE char *encoded = text_percent_encode(path);

    json_put_string(writer, key, encoded);
}

unsigned manifest_version(const struct changeset *set)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->items[i].after.sparse || set->items[i].after.type == TYPE_SPECIAL)
            return 2;
    return 1;
}

static void put_time(struct json_writer *writer, const char *key, struct timespec time)
{
    char text[48];

    snprintf(text, sizeof(text), "%jd.%09ld", (intmax_t)time.tv_sec, time.tv_nsec);
    json_put_string(writer, key, text);
}

static void put_file_info(struct json_writer *writer, const char *key, const struct file_info *info,
                          const char *type)
{
    char mode[16];

    if (info->type == TYPE_NONE)
        return;
    snprintf(mode, sizeof(mode), "%03o", info->mode);
    json_open_object(writer, key);
    json_put_string(writer, "type", type);
    json_put_string(writer, "mode", mode);
    if (info->type == TYPE_FILE)
        json_put_integer(writer, "size", (int64_t)info->size);
    if (info->hashed)
        json_put_string(writer, info->sparse ? "sparse_sha256" : "sha256",
                        digest_format(&info->digest).text);
    if (info->indexed)
        json_put_string(writer, "git_index", digest_format(&info->index).text);
    if (info->modified.tv_sec || info->modified.tv_nsec)
        put_time(writer, "mtime", info->modified);
    if (info->xattrs)
        json_put_string(writer, "xattrs", info->xattrs);
    if (info->target)
        put_path(writer, "target", info->target);
    json_close_object(writer);
}

void manifest_put_sides(struct json_writer *writer, const struct change *change)
{
    enum file_type type = change->after.type;

    put_file_info(writer, "old", &change->before, file_type_name(change->before.type));
    put_file_info(writer, "new", &change->after,
                  type == TYPE_SPECIAL ? "fifo" : file_type_name(type));
}

static void put_head(struct json_writer *writer, const struct changeset *set)
{
    json_put_integer(writer, "version", manifest_version(set));
    put_path(writer, "folder", set->folder);
    json_put_integer(writer, "changes", (int64_t)set->count);
    json_put_integer(writer, "omitted", (int64_t)set->omitted);
    put_time(writer, "began", to_timespec(set->began));
    json_open_array(writer, "hidden");
    for (size_t i = 0; i < set->hiding_count; i++) {
        json_open_object(writer, NULL);
        put_path(writer, "index", set->hidings[i].index);
        json_open_array(writer, "paths");
        for (size_t j = 0; j < set->hidings[i].paths.count; j++)
            put_path(writer, NULL, set->hidings[i].paths.items[j]);
        json_close_array(writer);
        json_close_object(writer);
    }
    json_close_array(writer);
}

static void put_change(struct json_writer *writer, const struct change *change)
{
    json_put_string(writer, "op", change_op_name(change_op(change)));
    put_path(writer, "path", change->path);
    manifest_put_sides(writer, change);
    if (change->origin != NO_CHANGE)
        json_put_integer(writer, "hard_link", (int64_t)change->origin);
    if (change->raced)
        json_put_bool(writer, "raced", true);
}

static void put_omission(struct json_writer *writer, const struct omission *omission)
{
    json_put_string(writer, "op", "omitted");
    put_path(writer, "path", omission->path);
    json_put_string(writer, "reason", omission->reason);
}

char *manifest_line(const struct changeset *set, size_t number)
{
    if (number > set->count + set->omission_count)
        return NULL;
    struct json_writer *writer = json_start(false);

    json_open_object(writer, NULL);
    if (number == 0)
        put_head(writer, set);
    else if (number <= set->count)
        put_change(writer, &set->items[number - 1]);
    else
        put_omission(writer, &set->omissions[number - 1 - set->count]);
    json_close_object(writer);
    return json_finish(writer);
}

uint64_t manifest_line_bound(const struct change *change)
{
    enum { KEYS_AND_NUMBERS = 400 };
    size_t text = strlen(change->path) + strlen(change->before.target ?: "") +
                  strlen(change->after.target ?: "");

    return KEYS_AND_NUMBERS + text * strlen("\\u0001") + 2 * strlen(change->after.xattrs ?: "");
}

bool path_is_reserved(const char *path)
{
    return after_prefix(path, ".wh.") || strstr(path, "/.wh.");
}

char *entry_name(const struct changeset *set, size_t index)
{
    const struct change *change = &set->items[index];
    const char *name = path_name(change->path);

    if (change->above != NO_CHANGE && set->items[change->above].after.type != TYPE_FOLDER)
        return NULL;
    if (path_is_reserved(change->path))
        return xasprintf(".wh..wh.sbx-%zu%s", index, change->after.type == TYPE_FOLDER ? "/" : "");
    if (change->after.type == TYPE_NONE)
        return xasprintf("%.*s.wh.%s", (int)(name - change->path), change->path, name);
    return change_label(change);
}

mode_t entry_mode(const struct change *change)
{
    if (change->after.type == TYPE_FOLDER)
        return S_IFDIR | change->after.mode;
    if (change->after.type == TYPE_SPECIAL)
        return S_IFIFO | change->after.mode;
    return (change->after.type == TYPE_LINK ? S_IFLNK : S_IFREG) | change->after.mode;
}
