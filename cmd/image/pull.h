/* Storing an image from a registry. */
#pragma once

#include "cmd/image/assemble.h"

/* Asks the registry even if the name is stored, since a tag can move. `name` gets the name that
 * the image is stored under. */
int pull(struct ingest *ingest, const char *text, struct stored_image *image, char **name,
         struct error *error);

/* For a runner: skips the registry if another process has stored the name meanwhile. */
int pull_if_missing(struct ingest *ingest, const char *text, bool wasm, struct stored_image *image,
                    struct error *error);
