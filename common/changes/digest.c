#include "changes/digest.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/library.h"

#define NETTLE_FUNCTIONS(X)                                                                        \
    X(nettle_sha256_digest)                                                                        \
    X(nettle_sha256_init)                                                                          \
    X(nettle_sha256_update)

static struct {
    NETTLE_FUNCTIONS(LIBRARY_MEMBER)
} nettle;

static const char digits[] = "0123456789abcdef";

int digest_load(struct error *error)
{
#define SYMBOL(name) LIBRARY_SYMBOL(nettle, name)
    static const struct library_symbol symbols[] = {NETTLE_FUNCTIONS(SYMBOL)};

    return library_load("libnettle.so.8", symbols, COUNT(symbols), error);
}

void digest_start(struct sha256_ctx *state)
{
    nettle.nettle_sha256_init(state);
}

void digest_add(struct sha256_ctx *state, const void *data, size_t length)
{
    nettle.nettle_sha256_update(state, length, data);
}

struct digest digest_finish(struct sha256_ctx *state)
{
    struct digest digest;

    nettle.nettle_sha256_digest(state, sizeof(digest.bytes), digest.bytes);
    return digest;
}

int digest_file(int fd, struct digest *digest)
{
    static char chunk[CHUNK_SIZE];
    struct sha256_ctx state;
    ssize_t got;

    digest_start(&state);
    while ((got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)))) > 0)
        digest_add(&state, chunk, (size_t)got);
    *digest = digest_finish(&state);
    return got < 0 ? -1 : 0;
}

bool digests_equal(const struct digest *one, const struct digest *other)
{
    return memcmp(one->bytes, other->bytes, sizeof(one->bytes)) == 0;
}

struct digest_text digest_format(const struct digest *digest)
{
    struct digest_text out = {0};

    for (size_t i = 0; i < sizeof(digest->bytes); i++) {
        out.text[2 * i] = digits[digest->bytes[i] >> 4];
        out.text[2 * i + 1] = digits[digest->bytes[i] & 0xf];
    }
    return out;
}

bool digest_parse(const char *text, struct digest *digest)
{
    size_t length = strspn(text, digits);

    if (text[length] || length != 2 * sizeof(digest->bytes))
        return false;
    for (size_t i = 0; i < sizeof(digest->bytes); i++)
        digest->bytes[i] = (uint8_t)((strchr(digits, text[2 * i]) - digits) << 4 |
                                     (strchr(digits, text[2 * i + 1]) - digits));
    return true;
}
