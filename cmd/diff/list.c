#include "cmd/diff/list.h"

#include "base/text.h"
#include "changes/manifest.h"
#include "cmd/diff/overview.h"

enum { MOST_COMMITS_SHOWN = 50 };

void list_write(const struct changeset *set, FILE *out)
{
    for (size_t i = 0; i < set->count && !ferror(out); i++) {
        const struct change *change = &set->items[i];

        if (!change_is_shown(change))
            continue;
        AUTO_FREE char *label = change_label(change), *escaped = text_escape(label);
        AUTO_FREE char *source =
            change->renamed_from ? text_escape(change->renamed_from->path) : NULL;

        if (source)
            fprintf(out, "R %s -> %s\n", source, escaped);
        else
            fprintf(out, "%c %s\n", "AMD"[change_op(change)], escaped);
    }
}

static void put_count(const struct changeset *set, enum fold fold, const char *title, FILE *out)
{
    size_t counts[CHANGE_DELETED + 1] = {0};
    bool is_first = true;

    for (size_t i = 0; i < set->count; i++)
        if (set->items[i].fold == fold)
            counts[change_op(&set->items[i])]++;
    for (enum change_op op = CHANGE_ADDED; op <= CHANGE_DELETED; op++) {
        if (!counts[op])
            continue;
        fprintf(out, "%s %zu %s", is_first ? title : ",", counts[op], change_op_name(op));
        is_first = false;
    }
    if (!is_first)
        putc('\n', out);
}

void list_write_folded(const struct changeset *set, const struct strings *commits, FILE *out)
{
    for (size_t i = 0; i < commits->count && i < MOST_COMMITS_SHOWN; i++) {
        AUTO_FREE char *escaped = text_escape(commits->items[i]);

        fprintf(out, "commit %s\n", escaped);
    }
    if (commits->count > MOST_COMMITS_SHOWN)
        fprintf(out, "older commits: %zu\n", commits->count - MOST_COMMITS_SHOWN);
    put_count(set, FOLD_GIT, "in .git:", out);
    put_count(set, FOLD_IGNORED, "ignored:", out);
}

static void put_change(struct json_writer *writer, const struct change *change)
{
    AUTO_FREE char *label = change_label(change);
    AUTO_FREE char *encoded = text_percent_encode(change->path);

    json_open_object(writer, NULL);
    json_put_string(writer, "op", change_op_name(change_op(change)));
    json_put_string(writer, "path", label);
    json_put_string(writer, "encoded_path", encoded);
    manifest_put_sides(writer, change);
    json_put_bool(writer, "raced", change->raced);
    json_close_object(writer);
}

void list_write_json(const struct changeset *set, FILE *out)
{
    struct json_writer *writer = json_start(false);

    json_open_object(writer, NULL);
    json_put_integer(writer, "version", 1);
    json_put_string(writer, "folder", set->folder);
    json_open_array(writer, "changes");
    for (size_t i = 0; i < set->count; i++)
        if (set->items[i].chosen)
            put_change(writer, &set->items[i]);
    json_close_array(writer);
    json_put_integer(writer, "omitted", (int64_t)set->omitted);
    json_close_object(writer);
    AUTO_FREE char *text = json_finish(writer);

    fputs(text, out);
}
