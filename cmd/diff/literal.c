#include "cmd/diff/literal.h"

#include <nettle/sha1.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

/* Git requires blob ids for a binary file, since there is no context to check. */
static void put_blob_id(const struct text *text, FILE *out)
{
    AUTO_FREE char *head = xasprintf("blob %zu", text->length);
    uint8_t id[SHA1_DIGEST_SIZE] = {0};
    struct sha1_ctx state;

    if (text->data) {
        sha1_init(&state);
        sha1_update(&state, strlen(head) + 1, (const uint8_t *)head);
        sha1_update(&state, text->length, (const uint8_t *)text->data);
        sha1_digest(&state, sizeof(id), id);
    }
    for (size_t i = 0; i < sizeof(id); i++)
        fprintf(out, "%02x", id[i]);
}

/* A letter for the length, then five digits in base 85 for each four bytes. */
static void put_line(const uint8_t *bytes, size_t length, FILE *out)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                 "!#$%&()*+-;<=>?@^_`{|}~";

    putc(digits[9 + length], out);
    for (size_t start = 0; start < length; start += 4) {
        uint32_t value = 0;
        char group[5];

        for (size_t i = start; i < start + 4; i++)
            value = value << 8 | (i < length ? bytes[i] : 0);
        for (size_t i = sizeof(group); i-- > 0; value /= 85)
            group[i] = digits[value % 85];
        fwrite(group, 1, sizeof(group), out);
    }
    putc('\n', out);
}

void literal_write(const struct text *before, const struct text *after, FILE *out)
{
    enum { LINE_BYTES = 52 };
    uLongf length = compressBound(after->length);
    AUTO_FREE uint8_t *packed = xcalloc(length, 1);

    /* With that much room, only a lack of memory can fail. */
    if (compress2(packed, &length, (const Bytef *)after->data, after->length, Z_BEST_SPEED) != Z_OK)
        abort();
    fputs("index ", out);
    put_blob_id(before, out);
    fputs("..", out);
    put_blob_id(after, out);
    fprintf(out, "\nGIT binary patch\nliteral %zu\n", after->length);
    for (size_t done = 0; done < length; done += LINE_BYTES)
        put_line(packed + done, length - done < LINE_BYTES ? length - done : LINE_BYTES, out);
    putc('\n', out);
}
