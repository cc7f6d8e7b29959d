/* A state record, and how it is listed. Nothing acts on the processes or cgroups that it names. */
#include <fcntl.h>
#include <stdlib.h>

#include "../fuzz.h"
#include "base/json-read.h"
#include "state/columns.h"
#include "state/folder.h"
#include "state/record-text.h"

#define ID "0123456789ab"

static const struct state state = {.fd = AT_FDCWD};

static struct sandbox *load(struct sandboxes *list, const char *text, size_t size)
{
    struct sandbox *sandbox = &list->items[list->count++];

    *sandbox = (struct sandbox){.id = ID};
    scratch_write(ID RECORD_SUFFIX, text, size);
    sandbox->damaged = !record_text_read(&state, RECORD_SUFFIX, sandbox);
    return sandbox;
}

static void show(const struct sandbox *sandbox)
{
    const struct row row = {.sandbox = sandbox};
    struct json_writer *writer = json_start(false);
    struct error error;

    json_open_object(writer, NULL);
    for (size_t i = 0; column_at(i); i++) {
        AUTO_FREE char *cell = column_text(column_at(i), &row);

        require(*cell && !strpbrk(cell, "\a\b\n\r\033\177"));
        column_put(writer, column_at(i), &row);
    }
    json_close_object(writer);
    AUTO_FREE char *text = json_finish(writer);
    AUTO(json_free) struct json *object = json_parse(text, strlen(text), &error);

    require(object);
}

static void run(const char *data, size_t size)
{
    AUTO(sandboxes_free) struct sandboxes list = {.items = xcalloc(2, sizeof(struct sandbox))};
    const struct sandbox *first = load(&list, data, size);
    AUTO(holdings_free) struct holdings holdings = record_text_holdings(&state, ID);
    AUTO_FREE char *lock = holdings.name ? lock_of_name(holdings.name) : NULL;
    struct error error;

    require(!lock || !strchr(lock, '/'));
    show(first);
    if (first->damaged)
        return;
    const struct record_fields fields = {ID, first->name, first->tier, first->command.items,
                                         .labels = &first->labels};
    AUTO_FREE char *text = record_text_format(&fields, &error);

    require(text);
    const struct sandbox *second = load(&list, text, strlen(text));

    require(!second->damaged && streq(second->name ?: "", first->name ?: ""));
    require(second->labels.count == first->labels.count);
    require(second->command_truncated || second->command.count == first->command.count);
}

const struct target record_target = {.name = "record", .run = run, .is_json = true};
