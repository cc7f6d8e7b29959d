#include "cmd/image/listing.h"

#include "base/table.h"
#include "base/text.h"
#include "base/units.h"

enum { ID_DIGITS = 12, COLUMNS = 5 };

static void add_line(struct strings *cells, const struct catalog_entry *entry, const char *name)
{
    const struct facts *facts = &entry->facts;

    strings_push(cells, text_escape(name));
    strings_push(cells, xstrndup(entry->id.text, ID_DIGITS));
    strings_push(cells, text_escape(entry->damaged ? "damaged" : facts->platform));
    strings_push(cells, format_rough_size(facts->size));
    strings_push(cells, text_escape(facts->stored ?: "-"));
}

void images_write_table(FILE *out, const struct catalog *catalog, bool headings)
{
    static const bool numeric[COLUMNS] = {[3] = true};
    AUTO(strings_free) struct strings cells = {0};

    if (headings)
        cells = strings_split("NAME ID PLATFORM SIZE STORED", ' ');
    for (size_t i = 0; i < catalog->count; i++) {
        const struct catalog_entry *entry = &catalog->items[i];

        for (size_t j = 0; j == 0 || j < entry->names.count; j++)
            add_line(&cells, entry, entry->names.count ? entry->names.items[j] : "-");
    }
    table_write(out, &cells, numeric, COLUMNS, 0);
}

void images_write_names(FILE *out, const struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->count; i++) {
        const struct catalog_entry *entry = &catalog->items[i];

        for (size_t j = 0; j < entry->names.count; j++)
            fprintf(out, "%s\n", entry->names.items[j]);
        if (!entry->names.count)
            fprintf(out, "%.*s\n", ID_DIGITS, entry->id.text);
    }
}

void image_put(struct json_writer *writer, const struct catalog_entry *entry)
{
    AUTO_FREE char *digest = xasprintf("sha256:%s", entry->id.text);

    json_open_object(writer, NULL);
    json_put_string(writer, "digest", digest);
    json_put_strings(writer, "names", entry->names.items);
    facts_put(&entry->facts, writer);
    json_close_object(writer);
}
