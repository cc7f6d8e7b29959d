#include "state/listing.h"

#include <ctype.h>
#include <stdlib.h>

#include "cgroup/members.h"
#include "state/columns.h"

enum { GAP = 2, NARROWEST_CUT = 12 };

struct field {
    const struct column *column;
    size_t width;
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

static void choose_fields(struct table *table, const struct listing_format *format)
{
    for (size_t i = 0; i < format->column_count; i++)
        add_field(table, column_at(format->columns[i]));
    for (size_t i = 0; format->column_count == 0 && column_at(i); i++)
        if (format->json || column_at(i)->usual)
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
    struct usage usage = sandbox->mark && streq(sandbox->tier, "process")
                             ? process_tree_family(tree, sandbox->pid)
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
        if (tree)
            table->rows[i].usage = usage_of(tree, &list->items[i]);
    }
}

static void write_json(FILE *out, const struct table *table)
{
    struct json_writer *writer = json_start(table->row_count > 0);

    json_open_array(writer, NULL);
    for (size_t row = 0; row < table->row_count; row++) {
        json_open_object(writer, NULL);
        for (size_t i = 0; i < table->field_count; i++)
            column_put(writer, table->fields[i].column, &table->rows[row]);
        json_close_object(writer);
    }
    json_close_array(writer);
    AUTO_FREE char *text = json_finish(writer);

    fputs(text, out);
}

static bool starts_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

static size_t characters(const char *text)
{
    size_t count = 0;

    for (; *text; text++)
        count += starts_character(*text);
    return count;
}

/* Ends `text` with dots if it has more than `room` characters. */
static void cut(char *text, size_t room)
{
    if (characters(text) <= room)
        return;
    for (size_t kept = 0; !starts_character(*text) || kept++ < room - strlen("...");)
        text++;
    memcpy(text, "...", sizeof("..."));
}

static char *heading(const struct column *column)
{
    char *text = xstrdup(column->name);

    for (char *letter = text; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    return text;
}

/* Appends a line's cells and widens the fields to hold them. A NULL row is the headings. */
static void add_line(struct table *table, const struct row *row, struct strings *cells)
{
    for (size_t i = 0; i < table->field_count; i++) {
        struct field *field = &table->fields[i];
        char *text = row ? column_text(field->column, row) : heading(field->column);

        if (characters(text) > field->width)
            field->width = characters(text);
        strings_push(cells, text);
    }
}

static void write_line(FILE *out, const struct table *table, char **cells, size_t limit)
{
    size_t used = 0;

    for (size_t i = 0; i < table->field_count; i++) {
        const struct field *field = &table->fields[i];
        bool last = i + 1 == table->field_count;
        /* A single column is for scripts, and gets no padding. */
        int padding = table->field_count > 1 ? (int)(field->width - characters(cells[i])) : 0;
        int before = field->column->numeric ? padding : 0;

        if (last && limit)
            cut(cells[i], limit > used + NARROWEST_CUT ? limit - used : NARROWEST_CUT);
        fprintf(out, "%*s%s%*s", before, "", cells[i], last ? 0 : padding - before + GAP, "");
        used += field->width + GAP;
    }
    fputc('\n', out);
}

static void write_text(FILE *out, struct table *table, const struct listing_format *format)
{
    AUTO(strings_free) struct strings cells = {0};

    if (!format->no_headings)
        add_line(table, NULL, &cells);
    for (size_t row = 0; row < table->row_count; row++)
        add_line(table, &table->rows[row], &cells);
    for (size_t first = 0; first < cells.count; first += table->field_count)
        write_line(out, table, cells.items + first, format->width);
}

void listing_write(FILE *out, const struct sandboxes *list, const struct listing_format *format)
{
    AUTO(table_free) struct table table = {0};

    choose_fields(&table, format);
    fill_rows(&table, list);
    if (format->json)
        write_json(out, &table);
    else
        write_text(out, &table, format);
}
