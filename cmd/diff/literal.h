/* Git's patch for a binary file. */
#pragma once

#include <stdio.h>

#include "cmd/diff/hunks.h"

/* Writes it from the "index" line on. The `data` of a side that does not exist is NULL. */
void literal_write(const struct text *before, const struct text *after, FILE *out);
