/* The chosen changes, as a list. */
#pragma once

#include <stdio.h>

#include "changes/change.h"

/* A line for each that is shown: A, M, D or R, and the path, escaped for a terminal. */
void list_write(const struct changeset *set, FILE *out);

/* Sums up the changes not shown: a line for each of `commits`, and the counts of folded ones. */
void list_write_folded(const struct changeset *set, const struct strings *commits, FILE *out);

/* Writes every chosen change, folded or not. */
void list_write_json(const struct changeset *set, FILE *out);
