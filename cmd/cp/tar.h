/* Conversion between tar archives and the streams of copy/stream.h. */
#pragma once

#include "copy/stream.h"

/* The top entry is called `name`. */
int tar_from_stream(FILE *in, int fd, const char *name, struct error *error);

/* Writes the archive's contents as one folder. Returns 1 if it reported a skipped entry. */
int tar_to_stream(int fd, FILE *out, void (*complain)(const struct error *error),
                  struct error *error);
