#include "cmd/diff/diffstat.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/text.h"

enum { WIDEST_NAME = 50, WIDEST_GRAPH = 20 };

static void count_hunks(struct diffstat_row *row, const struct text *hunks)
{
    for (size_t i = 0; i < hunks->length; i++) {
        if (i && hunks->data[i - 1] != '\n')
            continue;
        row->added += hunks->data[i] == '+';
        row->removed += hunks->data[i] == '-';
    }
}

void diffstat_add(struct diffstat *stat, const struct section *section, const struct pair *pair)
{
    AUTO_FREE char *name = section->old_path
                               ? xasprintf("%s => %s", section->old_path, section->path)
                               : xstrdup(section->path);
    struct diffstat_row row = {.is_binary = !pair || pair_is_binary(pair)};

    if (!section->old_mode && !section->new_mode)
        return;
    if (row.is_binary) {
        row.added = section->new_size;
        row.removed = section->old_size;
    } else if (pair->hunks.data) {
        count_hunks(&row, &pair->hunks);
    } else if (pair_differs(pair)) {
        row.added = text_count_lines(&pair->after);
        row.removed = text_count_lines(&pair->before);
    }
    row.name = text_escape(name);
    stat->rows = array_grow(stat->rows, stat->count, sizeof(row));
    stat->rows[stat->count++] = row;
}

static void put_bar(const struct patch_output *output, char mark, uint64_t lines, uint64_t most)
{
    uint64_t length = most > WIDEST_GRAPH ? (lines * WIDEST_GRAPH + most - 1) / most : lines;

    fputs(!output->colour || !length ? "" : mark == '+' ? GREEN : RED, output->file);
    for (uint64_t i = 0; i < length; i++)
        putc(mark, output->file);
    fputs(output->colour && length ? PLAIN : "", output->file);
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

void diffstat_write(const struct diffstat *stat, const struct patch_output *output)
{
    uint64_t most = 0, added = 0, removed = 0;
    size_t width = 0;

    for (const struct diffstat_row *row = stat->rows; row < stat->rows + stat->count; row++) {
        width = MAX(width, MIN(strlen(row->name), WIDEST_NAME));
        if (row->is_binary)
            continue;
        most = MAX(most, row->added + row->removed);
        added += row->added;
        removed += row->removed;
    }
    int digits = snprintf(NULL, 0, "%" PRIu64, most);

    for (const struct diffstat_row *row = stat->rows; row < stat->rows + stat->count; row++) {
        fprintf(output->file, " %-*s | ", (int)width, row->name);
        if (row->is_binary) {
            fprintf(output->file, "Bin %" PRIu64 " -> %" PRIu64 " bytes\n", row->removed,
                    row->added);
            continue;
        }
        fprintf(output->file, "%*" PRIu64 "%s", digits, row->added + row->removed,
                row->added + row->removed ? " " : "");
        put_bar(output, '+', row->added, most);
        put_bar(output, '-', row->removed, most);
        putc('\n', output->file);
    }
    if (stat->count)
        fprintf(output->file,
                " %zu file%s changed, %" PRIu64 " insertion%s(+), %" PRIu64 " deletion%s(-)\n",
                stat->count, plural(stat->count), added, plural(added), removed, plural(removed));
}

void diffstat_free(struct diffstat *stat)
{
    for (size_t i = 0; i < stat->count; i++)
        free(stat->rows[i].name);
    free(stat->rows);
}
