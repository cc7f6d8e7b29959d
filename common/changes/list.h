/* The chosen changes, as a list. */
#pragma once

#include <stdio.h>

#include "changes/change.h"

/* A line for each: A, M or D, and the path, escaped for a terminal. */
void list_write(const struct changeset *set, FILE *out);

void list_write_json(const struct changeset *set, FILE *out);
