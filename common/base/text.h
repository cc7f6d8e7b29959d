/* Making bytes of unknown origin safe to show. */
#pragma once

#include <stdbool.h>

bool is_utf8(const char *text);

/* A copy with U+FFFD for each byte that is not UTF-8. */
char *text_repair(const char *text);

/* A copy for one line of a terminal: control characters, marks that change the
 * writing direction and bytes that are not UTF-8 are spelled \n, \x1b and so on. */
char *text_escape(const char *text);

/* `text` as one word for a POSIX shell, quoted only if it must be. */
char *text_quote(const char *text);

/* A copy that is UTF-8 and loses nothing: '%' and bytes that are not UTF-8 are spelled %25, %FF
 * and so on. */
char *text_percent_encode(const char *text);

/* Undoes every %XX. NULL if a '%' starts none, or stands for NUL. */
char *text_percent_decode(const char *text);
