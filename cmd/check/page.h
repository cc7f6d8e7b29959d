/* Formatted output for sbx-check. These functions escape all the text that they print. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/json-write.h"

enum colour { PLAIN = 0, BOLD = 1, RED = 31, GREEN = 32, YELLOW = 33, CYAN = 36 };

/* The terminal's width, or 0 if `out` is not a terminal. */
int page_width(FILE *out);

/* Prints a cell of a table, padded to `width`. Colour needs a terminal, and no NO_COLOR. */
void page_cell(FILE *out, enum colour colour, int width, const char *text);

/* Prints a paragraph and a newline; the cursor must be at column `margin`. On a terminal the text
 * is wrapped, and further lines are indented to `margin`. */
void page_prose(FILE *out, int margin, const char *format, ...) PRINTF(3, 4);

/* Prints a line indented to `margin`. It is never wrapped, as it may hold a command to copy. */
void page_line(FILE *out, int margin, const char *format, ...) PRINTF(3, 4);

/* The first starts a JSON object with a version key. The second ends and prints it. */
struct json_writer *page_open_json(void);
void page_close_json(FILE *out, struct json_writer *json);

/* The two parts of an error's text. The remedy points into the text, or is NULL if absent. */
char *reason_of(const struct error *error);
const char *remedy_of(const struct error *error);
