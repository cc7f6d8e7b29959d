#include "state/listing.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/table.h"
#include "cgroup/members.h"
#include "state/columns.h"

struct field {
    const struct column *column;
};

struct table {
    struct field *fields;
    size_t field_count;
    struct row *rows;
    size_t row_count;
};

static void table_free(struct table *table)
{
    free(table->fields);
    free(table->rows);
}

/* Once each, since JSON must not repeat a key. */
static void add_field(struct table *table, const struct column *column)
{
    for (size_t i = 0; i < table->field_count; i++)
        if (table->fields[i].column == column)
            return;
    table->fields = array_grow(table->fields, table->field_count, sizeof(*table->fields));
    table->fields[table->field_count++].column = column;
}

static void choose_fields(struct table *table, const struct listing_format *format, bool with_ended)
{
    for (size_t i = 0; i < format->column_count; i++)
        add_field(table, column_at(format->columns[i]));
    for (size_t i = 0; format->column_count == 0 && column_at(i); i++)
        if (format->json || column_at(i)->usual || (with_ended && column_at(i)->with_ended) ||
            (format->memory && column_at(i)->watched))
            add_field(table, column_at(i));
}

static bool needs_usage(const struct table *table)
{
    for (size_t i = 0; i < table->field_count; i++)
        if (table->fields[i].column->live)
            return true;
    return false;
}

static struct usage usage_of(const struct process_tree *tree, const struct sandbox *sandbox)
{
    /* On the other tiers a container's process is a runner. */
    struct usage usage = sandbox->process_identity && streq(sandbox->tier, "process")
                             ? process_tree_container_usage(tree, sandbox->pid)
                             : process_tree_usage(tree, sandbox->pid);

    usage.stopped |= sandbox->freezer && members_frozen(sandbox->freezer);
    return usage;
}

static void fill_rows(struct table *table, const struct sandboxes *list)
{
    AUTO(process_tree_free) struct process_tree *tree = NULL;

    if (list->count > 0 && needs_usage(table))
        tree = process_tree_read();
    table->rows = xcalloc(list->count, sizeof(*table->rows));
    table->row_count = list->count;
    for (size_t i = 0; i < list->count; i++) {
        table->rows[i].sandbox = &list->items[i];
        if (tree && !list->items[i].has_ended)
            table->rows[i].usage = usage_of(tree, &list->items[i]);
    }
}

static void measure_loads(struct table *table, struct listing_memory *memory)
{
    struct listing_memory current = {.when = now()};

    for (struct row *row = table->rows; row < table->rows + table->row_count; row++) {
        const char *text = strings_lookup(&memory->cpu, row->sandbox->id);
        usec_t before = text ? strtoull(text, NULL, 10) : 0;

        row->has_load = text && row->usage.known && current.when > memory->when;
        if (row->has_load && row->usage.cpu > before)
            row->load = (row->usage.cpu - before) * 100 / (current.when - memory->when);
        strings_push(&current.cpu,
                     xasprintf("%s=%ju", row->sandbox->id, (uintmax_t)row->usage.cpu));
    }
    strings_free(&memory->cpu);
    *memory = current;
}

static void put_rows(struct json_writer *writer, const struct table *table)
{
    for (size_t row = 0; row < table->row_count; row++) {
        json_open_object(writer, NULL);
        for (size_t i = 0; i < table->field_count; i++)
            column_put(writer, table->fields[i].column, &table->rows[row]);
        json_close_object(writer);
    }
}

void listing_put(struct json_writer *writer, const struct sandboxes *list)
{
    AUTO(table_free) struct table table = {0};

    for (size_t i = 0; column_at(i); i++)
        if (!column_at(i)->watched)
            add_field(&table, column_at(i));
    fill_rows(&table, list);
    put_rows(writer, &table);
}

static void write_json(FILE *out, const struct table *table, bool indented)
{
    struct json_writer *writer = json_start(indented && table->row_count > 0);

    json_open_array(writer, NULL);
    put_rows(writer, table);
    json_close_array(writer);
    AUTO_FREE char *text = json_finish(writer);

    fputs(text, out);
}

static char *heading(const struct column *column)
{
    char *text = xstrdup(column->name);

    for (char *letter = text; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    return text;
}

static void write_text(FILE *out, const struct table *table, const struct listing_format *format)
{
    AUTO(strings_free) struct strings cells = {0};
    AUTO_FREE bool *numeric = xcalloc(table->field_count, sizeof(*numeric));

    for (size_t i = 0; i < table->field_count; i++) {
        numeric[i] = table->fields[i].column->numeric;
        if (!format->no_headings)
            strings_push(&cells, heading(table->fields[i].column));
    }
    for (size_t row = 0; row < table->row_count; row++)
        for (size_t i = 0; i < table->field_count; i++)
            strings_push(&cells, column_text(table->fields[i].column, &table->rows[row]));
    table_write(out, &cells, numeric, table->field_count, format->width);
}

void listing_write(FILE *out, const struct sandboxes *list, const struct listing_format *format)
{
    AUTO(table_free) struct table table = {0};

    choose_fields(&table, format, list->with_ended);
    fill_rows(&table, list);
    if (format->memory)
        measure_loads(&table, format->memory);
    if (format->json)
        write_json(out, &table, !format->memory);
    else
        write_text(out, &table, format);
}
