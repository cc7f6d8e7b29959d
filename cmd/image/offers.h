/* The images that a file contains, whatever its format. */
#pragma once

#include "cmd/image/ingest.h"

struct offer {
    struct descriptor top;
    char *label; /* the name or the bare tag that the file gives it, or NULL */
    bool is_tag;
};

struct offers {
    struct offer *items;
    size_t count;
    int layout; /* the OCI layout's folder, from which blobs are fetched; or -1 */
};

/* `path` is an OCI layout, or an archive: of such a layout, from docker save, or of a root file
 * system. "-" is standard input. */
int offers_read(struct offers *offers, struct ingest *ingest, const char *path,
                struct error *error);
void offers_free(struct offers *offers);
