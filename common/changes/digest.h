/* SHA-256, from a nettle that is loaded on demand. */
#pragma once

#include <nettle/sha2.h>
#include <stdbool.h>

#include "base/error.h"

/* How much of a file is read at a time. */
enum { CHUNK_SIZE = 1 << 16 };

struct digest {
    uint8_t bytes[SHA256_DIGEST_SIZE];
};

struct digest_text {
    char text[2 * SHA256_DIGEST_SIZE + 1];
};

/* Must come before the next four. */
int digest_load(struct error *error);

void digest_start(struct sha256_ctx *state);
void digest_add(struct sha256_ctx *state, const void *data, size_t length);
struct digest digest_finish(struct sha256_ctx *state);

/* Reads to the end. Returns -1 with errno. */
int digest_file(int fd, struct digest *digest);

bool digests_equal(const struct digest *one, const struct digest *other);

/* To and from lower-case hexadecimal. */
struct digest_text digest_format(const struct digest *digest);
bool digest_parse(const char *text, struct digest *digest);
