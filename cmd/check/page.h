/* Text for people. Everything that is printed through these is escaped first. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/json-write.h"

enum colour { PLAIN = 0, BOLD = 1, RED = 31, GREEN = 32, YELLOW = 33, CYAN = 36 };

/* The terminal's, or 0 if `out` is none. */
int page_width(FILE *out);

/* Prints a cell of a table, padded to `width`. Colour needs a terminal, and no NO_COLOR. */
void page_cell(FILE *out, enum colour colour, int width, const char *text);

/* Ends the line, whose cursor is at `margin`, with a paragraph. On a terminal that is filled,
 * and its further lines start at `margin` too. */
void page_prose(FILE *out, int margin, const char *format, ...) PRINTF(3, 4);

/* A line of its own from `margin` on. It is never broken, as it may hold a command to copy. */
void page_line(FILE *out, int margin, const char *format, ...) PRINTF(3, 4);

/* Starts a JSON document, as an object with its version; and ends and prints it. */
struct json_writer *page_open_json(void);
void page_close_json(FILE *out, struct json_writer *json);

/* The two parts of an error's text. The remedy points into it, and is NULL if there is none. */
char *reason_of(const struct error *error);
const char *remedy_of(const struct error *error);
