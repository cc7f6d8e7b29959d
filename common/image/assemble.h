/* Turning a manifest into a stored image. */
#pragma once

#include "image/intake.h"

struct stored_image {
    struct digest_text id;
    bool wasm;
    int hold;
};

/* `top` is a manifest or an index. An image that is stored already is left as it is. */
int assemble(struct intake *intake, const struct descriptor *top, struct stored_image *image,
             struct error *error);

/* `name` is normalised. */
int stored_image_name(const struct intake *intake, const struct stored_image *image,
                      const char *name, struct error *error);

void stored_image_release(struct stored_image *image);
