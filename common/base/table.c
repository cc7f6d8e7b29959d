#include "base/table.h"

#include "base/memory.h"

enum { GAP = 2, NARROWEST_CUT = 12 };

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

void table_write(FILE *out, struct strings *cells, const bool *numeric, size_t columns,
                 size_t width)
{
    AUTO_FREE size_t *widths = xcalloc(columns, sizeof(*widths));
    size_t used = 0;

    for (size_t i = 0; i < cells->count; i++)
        if (characters(cells->items[i]) > widths[i % columns])
            widths[i % columns] = characters(cells->items[i]);
    for (size_t i = 0; i < cells->count; i++) {
        size_t column = i % columns;
        char *cell = cells->items[i];
        bool last = column + 1 == columns;
        /* A single column is for scripts, and gets no padding. */
        int padding = columns > 1 ? (int)(widths[column] - characters(cell)) : 0;
        int before = numeric[column] ? padding : 0;

        if (last && width)
            cut(cell, width > used + NARROWEST_CUT ? width - used : NARROWEST_CUT);
        fprintf(out, "%*s%s%*s%s", before, "", cell, last ? 0 : padding - before + GAP, "",
                last ? "\n" : "");
        used = last ? 0 : used + widths[column] + GAP;
    }
}
