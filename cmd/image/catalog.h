/* The stored images with their names, and their removal. */
#pragma once

#include "image/facts.h"
#include "image/store.h"

struct catalog_entry {
    struct digest_text id;
    struct strings links, names; /* parallel lists */
    struct facts facts;
    bool damaged; /* the facts could not be read */
};

struct catalog {
    struct catalog_entry *items; /* sorted by first name; unnamed images last */
    size_t count;
};

int catalog_read(struct catalog *catalog, const struct image_store *store, struct error *error);
void catalog_free(struct catalog *catalog);

/* Looks up `text` as store_find() does. `link` may be NULL. */
const struct catalog_entry *catalog_find(const struct catalog *catalog,
                                         const struct image_store *store, const char *text,
                                         char **link, struct error *error);

/* Removes a name, and its image unless that has another; or, by digest, an image with all its
 * names. Removes nothing if the image would go but is in use. */
int catalog_remove(const struct image_store *store, const char *text, struct error *error);

/* Removes the unused images that have no name, or with `all` every unused image, and the leftovers
 * of interrupted work. `removed` gets their digests. */
int catalog_prune(const struct image_store *store, bool all, struct strings *removed,
                  struct error *error);
