#include "toolchain/certificates.h"

#include <endian.h>
#include <nettle/base64.h>
#include <nettle/sha1.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/strings.h"

#define BEGIN "-----BEGIN CERTIFICATE-----"
#define END "-----END CERTIFICATE-----"
#define BASE64 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="

/* Every certificate starts with a SEQUENCE whose length has one or two bytes: 30 81, or 30 82. */
#define FIRST_LETTERS "MI"

char *certificate_format(const unsigned char *der, size_t size)
{
    enum { LINE = 48 };
    char line[BASE64_ENCODE_RAW_LENGTH(LINE)], *text;
    size_t length;
    FILE *out = xopen_memstream(&text, &length);

    fputs(BEGIN "\n", out);
    for (size_t at = 0; at < size; at += LINE) {
        const size_t count = MIN(size - at, LINE);

        base64_encode_raw(line, count, der + at);
        fprintf(out, "%.*s\n", (int)BASE64_ENCODE_RAW_LENGTH(count), line);
    }
    fputs(END "\n", out);
    xclose_memstream(out);
    return text;
}

/* Returns the Base64 of the next certificate, and moves `text` past it; or NULL. */
static const char *next_body(const char **text, size_t *length)
{
    while ((*text = strstr(*text, BEGIN))) {
        const char *body = *text + strlen(BEGIN);

        body += strspn(body, " \t\r\n");
        *length = strspn(body, BASE64 " \t\r\n");
        *text = body + *length;
        if (after_prefix(*text, END) && after_prefix(body, FIRST_LETTERS))
            return body;
    }
    return NULL;
}

void certificates_copy(const char *text, FILE *out)
{
    size_t length;

    for (const char *body; (body = next_body(&text, &length));) {
        while (strchr(" \t\r\n", body[length - 1]))
            length--;
        fputs(BEGIN "\n", out);
        fwrite(body, 1, length, out);
        fputs("\n" END "\n", out);
    }
}

static void put_number(FILE *out, uint32_t number)
{
    fwrite(&(uint32_t){htobe32(number)}, sizeof(number), 1, out);
}

static void put_text(FILE *out, const char *text)
{
    fprintf(out, "%c%c%s", 0, (int)strlen(text), text);
}

/* Java refuses the whole store for one bad entry, so a certificate that is cut short is left out.
 */
static bool put_entry(FILE *out, uint32_t number, const char *body, size_t length)
{
    enum { TRUSTED_CERTIFICATE = 2 };
    AUTO_FREE uint8_t *der = xrealloc(NULL, BASE64_DECODE_LENGTH(length) + 1, 1);
    AUTO_FREE char *alias = xasprintf("sbx-%u", number);
    struct base64_decode_ctx decoder;
    size_t size = 0;

    base64_decode_init(&decoder);
    if (!base64_decode_update(&decoder, &size, der, length, body) || size < 4 ||
        size != (der[1] == 0x81 ? 3U + der[2] : 4U + (der[2] << 8 | der[3])))
        return false;
    put_number(out, TRUSTED_CERTIFICATE);
    put_text(out, alias);
    fwrite(&(uint64_t){0}, sizeof(uint64_t), 1, out); /* when it was added */
    put_text(out, "X.509");
    put_number(out, (uint32_t)size);
    fwrite(der, 1, size, out);
    return true;
}

/* The format is that of OpenJDK's JavaKeyStore: these bytes, the number of entries, the entries,
 * and a checksum. */
static const char magic_and_version[8] = "\xfe\xed\xfe\xed\0\0\0\2";

enum { EMPTY_STORE_SIZE = sizeof(magic_and_version) + sizeof(uint32_t) + SHA1_DIGEST_SIZE };

bool is_java_store(const char *data, size_t size)
{
    return data && size >= EMPTY_STORE_SIZE &&
           memcmp(data, magic_and_version, sizeof(magic_and_version)) == 0;
}

/* Its key is the password that every such store has, in UTF-16, and a fixed phrase. */
static void put_checksum(char *store, size_t size)
{
    static const char key[] = "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite";
    struct sha1_ctx checksum;

    sha1_init(&checksum);
    sha1_update(&checksum, sizeof(key) - 1, (const uint8_t *)key);
    sha1_update(&checksum, size - SHA1_DIGEST_SIZE, (uint8_t *)store);
    sha1_digest(&checksum, SHA1_DIGEST_SIZE, (uint8_t *)store + size - SHA1_DIGEST_SIZE);
}

char *certificates_for_java(const char *text, char *store, size_t *size)
{
    AUTO_FREE char *added = NULL;
    size_t length, added_size;
    FILE *out = xopen_memstream(&added, &added_size);
    uint32_t count;

    if (!store) {
        *size = EMPTY_STORE_SIZE;
        store = memcpy(xcalloc(*size, 1), magic_and_version, sizeof(magic_and_version));
    }
    memcpy(&count, store + sizeof(magic_and_version), sizeof(count));
    count = be32toh(count);
    for (const char *body; (body = next_body(&text, &length));)
        count += put_entry(out, count, body, length);
    xclose_memstream(out);
    store = xrealloc(store, *size + added_size, 1);
    memcpy(store + sizeof(magic_and_version), &(uint32_t){htobe32(count)}, sizeof(count));
    memcpy(store + *size - SHA1_DIGEST_SIZE, added, added_size);
    *size += added_size;
    put_checksum(store, *size);
    return store;
}
