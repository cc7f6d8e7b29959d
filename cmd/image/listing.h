/* Stored images as a table and as JSON. A failed write shows in ferror(out). */
#pragma once

#include <stdio.h>

#include "cmd/image/catalog.h"

/* A line for each name, and for each image that has none. */
void images_write_table(FILE *out, const struct catalog *catalog, bool headings);

/* Prints only the name from each line of the table, or the id if there is no name. */
void images_write_names(FILE *out, const struct catalog *catalog);

void image_put(struct json_writer *writer, const struct catalog_entry *entry);
