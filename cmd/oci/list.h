/* All the containers under one --root. A failed write shows in ferror(out). */
#pragma once

#include <stdio.h>

enum list_format { LIST_TABLE, LIST_JSON, LIST_IDS };

/* Sorted by id. A container whose state cannot be read is left out. */
void container_list_write(FILE *out, const char *home, enum list_format form);
