/* Columns of text. */
#pragma once

#include <stdio.h>

#include "base/strings.h"

/* `cells` holds line after line, safe for a terminal. Numeric columns are aligned to the right.
 * The last column is cut to fit `width`, unless that is 0. */
void table_write(FILE *out, struct strings *cells, const bool *numeric, size_t columns,
                 size_t width);
