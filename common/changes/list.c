#include "changes/list.h"

#include "base/text.h"
#include "changes/manifest.h"

void list_write(const struct changeset *set, FILE *out)
{
    for (size_t i = 0; i < set->count && !ferror(out); i++) {
        if (!set->items[i].chosen)
            continue;
        AUTO_FREE char *label = change_label(&set->items[i]);
        AUTO_FREE char *escaped = text_escape(label);

        fprintf(out, "%c %s\n", "AMD"[change_op(&set->items[i])], escaped);
    }
}

static void put_change(struct json_writer *writer, const struct change *change)
{
    AUTO_FREE char *label = change_label(change);
    AUTO_FREE char *encoded = text_percent_encode(change->path);

    json_open_object(writer, NULL);
    json_put_string(writer, "op", change_op_name(change_op(change)));
    json_put_string(writer, "path", label);
    json_put_string(writer, "encoded_path", encoded);
    manifest_put_node(writer, "old", &change->before);
    manifest_put_node(writer, "new", &change->after);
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
