/* All the containers under one --root. A failed write shows in ferror(out). */
#pragma once

#include <stdio.h>

enum roster_form { ROSTER_TABLE, ROSTER_JSON, ROSTER_IDS };

/* In the order of their ids. One that cannot be read is left out. */
void roster_write(FILE *out, const char *home, enum roster_form form);
