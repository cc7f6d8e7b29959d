/* Between stream.h's streams and tar archives. */
#pragma once

#include "copy/stream.h"

/* The top entry is called `name`. */
int tar_from_stream(FILE *in, int fd, const char *name, struct error *error);

/* The stream is one folder with all that the archive holds. Returns 1 if it has complained. */
int tar_to_stream(int fd, FILE *out, void (*complain)(const struct error *error),
                  struct error *error);
