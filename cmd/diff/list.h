/* The chosen changes, as a list. */
#pragma once

#include <stdio.h>

#include "changes/change.h"

/* A line for each that is shown: A, M, D or R, and the path, escaped for a terminal. */
void list_write(const struct changeset *set, FILE *out);

/* What stands for the rest: a line for each of `commits`, and the counts of what is folded. */
void list_write_folded(const struct changeset *set, const struct strings *commits, FILE *out);

/* Every chosen change. */
void list_write_json(const struct changeset *set, FILE *out);
