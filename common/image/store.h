/* The store of images: a folder that only its owner can enter.
 *
 *     version          of this layout
 *     lock             bytes of it stand for what is being changed
 *     images/HEX/      by the digest of its manifest: image.json, root/ and blobs/
 *     blobs/HEX        a hard link to every blob, by which images share it
 *     names/NAME       a link whose text is HEX
 *     paths/STAMP      the same for a file that a runner was given
 *     work/            a folder for each process that is adding or removing
 *
 * An image enters and leaves images/ by one rename, and never changes there. Whoever uses it has
 * a shared flock on its folder. */
#pragma once

#include "base/strings.h"
#include "changes/digest.h"
#include "state/scratch.h"

struct image_store {
    char *path;
    int fd;
};

/* Makes it if there is none. */
int store_open(struct image_store *store, struct error *error);
void store_close(struct image_store *store);

/* A folder of the caller's own in work/. Those that crashes have left are removed. */
int store_make_work(const struct image_store *store, struct scratch_folder *work,
                    struct error *error);
void store_sweep(const struct image_store *store);
void store_drop_lone_blobs(const struct image_store *store);

/* Waits until no other process has `subject`. Closing the result gives it back. */
int store_lock(const struct image_store *store, const char *subject, struct error *error);

/* The subject that guards names/, paths/ and the removal of images. */
#define STORE_NAMES "names"

/* Opens an image's folder, which keeps it from removal. -1 with errno if it is not there. */
int store_hold(const struct image_store *store, const struct digest_text *id);

/* Whom a name serves. A pull from an index with both kinds of image stores it for one. */
enum name_kind { NAME_FOR_ALL, NAME_FOR_HOST, NAME_FOR_WASM, NAME_KINDS };

/* Points a normalised name at an image that the caller holds. */
int store_set_name(const struct image_store *store, const char *name, enum name_kind kind,
                   const struct digest_text *id, struct error *error);

/* The name that an entry of names/ stands for. */
char *store_entry_name(const char *entry);

/* From an entry of images/. */
bool store_parse_id(const char *hex, struct digest_text *id);

bool store_read_link(const struct image_store *store, const char *link, struct digest_text *id);

/* The caller holds the image. */
int store_set_link(const struct image_store *store, const char *link, const struct digest_text *id,
                   struct error *error);

/* Looks up a name, a digest or the first 12 or more digits of one. If it was found by a name,
 * `link`, which may be NULL, gets the link. */
bool store_find(const struct image_store *store, const char *text, enum name_kind kind,
                struct digest_text *id, char **link);
