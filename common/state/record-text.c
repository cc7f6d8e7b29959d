#include "state/record-text.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/json-read.h"
#include "base/json-write.h"
#include "base/units.h"
#include "state/folder.h"

enum {
    RECORD_VERSION = 1,
    MAX_RECORD_BYTES = 256 * 1024,
    MAX_COMMAND_BYTES = 8 * 1024,
    MAX_LABELS = 1000,
};

static void put_command(struct json_writer *writer, char *const *command)
{
    size_t room = MAX_COMMAND_BYTES;
    bool cut = false;

    json_open_array(writer, "command");
    for (; command && *command && !cut; command++) {
        AUTO_FREE char *word = xstrndup(*command, room);
        size_t length = strlen(word);

        cut = length == room;
        if (room > 0)
            json_put_string(writer, NULL, word);
        room -= cut ? length : length + 1;
    }
    json_close_array(writer);
    json_put_bool(writer, "command_truncated", cut);
}

static char *format_fields(const struct record_fields *fields)
{
    struct json_writer *writer = json_start(false);

    json_open_object(writer, NULL);
    json_put_integer(writer, "version", RECORD_VERSION);
    json_put_string(writer, "id", fields->id);
    json_put_string(writer, "name", fields->name);
    json_put_string(writer, "tier", fields->tier);
    json_put_integer(writer, "started", (int64_t)clock_read(CLOCK_REALTIME));
    put_command(writer, fields->command);
    json_put_strings(writer, "labels", fields->labels ? fields->labels->items : NULL);
    json_put_strings(writer, "cgroups", fields->cgroups ? fields->cgroups->items : NULL);
    json_put_strings(writer, "writable", fields->writable ? fields->writable->items : NULL);
    if (fields->process_identity) {
        json_put_string(writer, "mark", fields->process_identity);
        json_put_string(writer, "freezer", fields->freezer);
    }
    json_close_object(writer);
    return json_finish(writer);
}

char *record_text_format(const struct record_fields *fields, struct error *error)
{
    if (fields->labels && fields->labels->count > MAX_LABELS) {
        fail(error, "a sandbox can have at most %d labels", MAX_LABELS);
        return NULL;
    }
    AUTO_FREE char *text = format_fields(fields);

    if (strlen(text) > MAX_RECORD_BYTES) {
        fail(error, "the labels are too long: a state record holds %d KiB",
             MAX_RECORD_BYTES / 1024);
        return NULL;
    }
    return take_pointer(&text);
}

static struct json *load(const struct state *state, const char *id, const char *suffix)
{
    AUTO_CLOSE int fd =
        openat(state->fd, sandbox_file(id, suffix).text, O_RDONLY | STATE_OPEN_FLAGS);
    struct stat status;
    struct error ignored;
    size_t length;

    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    AUTO_FREE char *text = read_all(fd, MAX_RECORD_BYTES, &length);

    return text ? json_parse(text, length, &ignored) : NULL;
}

static const struct json *typed(const struct json *root, const char *key, enum json_type type)
{
    const struct json *member = root ? json_member(root, key) : NULL;

    return member && member->type == type ? member : NULL;
}

static bool get_count(const struct json *root, const char *key, uint64_t *count)
{
    const struct json *number = typed(root, key, JSON_NUMBER);
    struct error ignored;

    return number && parse_count(number->text, count, &ignored) == 0;
}

/* The member `key` if it is a list of strings. */
static const struct json *get_list(const struct json *root, const char *key)
{
    const struct json *list = typed(root, key, JSON_ARRAY);

    for (size_t i = 0; list && i < list->count; i++)
        if (list->items[i].type != JSON_STRING)
            return NULL;
    return list;
}

static struct strings collect(const struct json *list, void add(struct strings *, const char *))
{
    struct strings result = {0};

    for (size_t i = 0; list && i < list->count; i++)
        add(&result, list->items[i].text);
    return result;
}

static char *copy_text(const struct json *root, const char *key)
{
    const struct json *member = typed(root, key, JSON_STRING);

    return member ? xstrdup(member->text) : NULL;
}

bool record_text_read(const struct state *state, const char *suffix, struct sandbox *sandbox)
{
    AUTO(json_free) struct json *root = load(state, sandbox->id, suffix);
    const struct json *tier = typed(root, "tier", JSON_STRING);
    const struct json *truncated = typed(root, "command_truncated", JSON_BOOL);
    const struct json *command = get_list(root, "command");
    const struct json *labels = get_list(root, "labels");
    uint64_t version, started;

    if (!get_count(root, "version", &version) || version != RECORD_VERSION ||
        !get_count(root, "started", &started) || !tier || !command || !labels ||
        labels->count > MAX_LABELS)
        return false;
    sandbox->name = copy_text(root, "name");
    sandbox->writable = collect(get_list(root, "writable"), strings_add);
    sandbox->process_identity = copy_text(root, "mark");
    sandbox->freezer = copy_text(root, "freezer");
    sandbox->tier = xstrdup(tier->text);
    sandbox->started = started;
    sandbox->command = collect(command, strings_add);
    sandbox->command_truncated = truncated && truncated->boolean;
    sandbox->labels = collect(labels, strings_set);
    return true;
}

struct holdings record_text_holdings(const struct state *state, const char *id)
{
    AUTO(json_free) struct json *root = load(state, id, RECORD_SUFFIX);

    return (struct holdings){copy_text(root, "name"),
                             collect(get_list(root, "cgroups"), strings_add)};
}

void holdings_free(struct holdings *holdings)
{
    free(holdings->name);
    strings_free(&holdings->cgroups);
}
