/* Names of images: [REGISTRY/]REPOSITORY[:TAG][@sha256:HEX] */
#pragma once

#include "base/error.h"
#include "changes/digest.h"

#define DOCKER_HUB "docker.io"

struct reference {
    char *registry;   /* HOST[:PORT], in lower case */
    char *repository; /* with the "library/" that a short name leaves out */
    char *version;    /* a tag, or sha256:HEX */
    bool pinned;      /* by a digest */
};

int reference_parse(struct reference *reference, const char *text, struct error *error);
void reference_free(struct reference *reference);

/* The shortest spelling that has a tag or digest. Equal references get the same. */
char *reference_format(const struct reference *reference);

/* reference_parse() and then reference_format(). */
char *reference_normalise(const char *text, struct error *error);

/* Reads sha256:HEX. */
int reference_parse_digest(const char *text, struct digest_text *hex, struct error *error);
