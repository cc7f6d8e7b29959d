/* Applying a layer to a root. The umask must be 0.
 *
 * The root gets no devices, no set-user-id or set-group-id programs, and of extended attributes
 * only those of users that mean nothing to overlayfs. */
#pragma once

#include "cmd/image/ingest.h"

struct unpacking {
    const struct ingest *ingest;
    int root;
    bool has_owners;
    bool is_vouched_for;  /* the configuration lists the digests of the layers */
    bool has_lower;       /* a layer has been applied */
    uint64_t used, limit; /* each file and folder counts for a block more than it holds */
    uint64_t size;        /* of the files */
};

/* `digest` gets that of the layer, uncompressed. */
int layer_apply(struct unpacking *unpacking, const struct descriptor *descriptor, int fd,
                struct digest_text *digest, struct error *error);
