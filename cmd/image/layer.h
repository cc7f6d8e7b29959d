/* Applying a layer to a root. The umask must be 0.
 *
 * The root gets no devices and no setuid or setgid programs. Of the extended attributes it gets
 * only user.*, without user.overlay.*. */
#pragma once

#include "cmd/image/ingest.h"

struct unpacking {
    const struct ingest *ingest;
    int root;
    bool has_owners;
    bool has_digests;     /* the configuration lists the digests of the layers */
    bool has_lower;       /* a layer has been applied */
    uint64_t used, limit; /* bytes; each entry counts its size plus a block */
    uint64_t size;        /* of the files */
};

/* `digest` gets the digest of the uncompressed layer. */
int layer_apply(struct unpacking *unpacking, const struct descriptor *descriptor, int fd,
                struct digest_text *digest, struct error *error);
