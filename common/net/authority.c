/* The fields are those of RFC 5280, section 4. */
#include "net/authority.h"

#include <nettle/bignum.h>
#include <nettle/ecc-curve.h>
#include <nettle/ecdsa.h>
#include <nettle/sha2.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>

enum tag {
    INTEGER = 0x02,
    BIT_STRING,
    OCTET_STRING,
    UTF8_STRING = 0x0c,
    UTC_TIME = 0x17,
    GENERALIZED_TIME,
    SEQUENCE = 0x30,
    SET,
    DNS_NAME = 0x82,
    IP_ADDRESS = 0x87,
    PERMITTED = 0xa0,
    EXCLUDED,
    EXTENSIONS = 0xa3,
};

/* Some clients refuse a longer life. */
enum { DAY = 24 * 60 * 60, VALID_DAYS = 396 };
enum { NUMBER_SIZE = 32, POINT_SIZE = 1 + 2 * NUMBER_SIZE, ID_SIZE = 8 };

/* The parts that never change, as DER. */
#define VERSION_3_AND_SERIAL_1 "\xa0\x03\x02\x01\x02\x02\x01\x01"
#define ECDSA_WITH_SHA256 "\x30\x0a\x06\x08\x2a\x86\x48\xce\x3d\x04\x03\x02"
#define CURVE_P256 "\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07"
#define KEY_ON_P256 "\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01" CURVE_P256
#define COMMON_NAME "\x06\x03\x55\x04\x03"
#define CRITICAL "\x01\x01\xff"
#define CA_WITHOUT_SUB_CAS                                                                         \
    "\x30\x12\x06\x03\x55\x1d\x13" CRITICAL "\x04\x08\x30\x06\x01\x01\xff\x02\x01\x00"
#define SIGNS_ONLY_CERTIFICATES "\x30\x0e\x06\x03\x55\x1d\x0f" CRITICAL "\x04\x04\x03\x02\x02\x04"
#define KEY_IDENTIFIER "\x06\x03\x55\x1d\x0e"
#define NAME_CONSTRAINTS "\x06\x03\x55\x1d\x1e"

/* The buffer has room for whatever MOST_SECRETS hosts need. */
struct der {
    unsigned char *data;
    size_t size;
};

static void put(struct der *der, const void *data, size_t size)
{
    memcpy(der->data + der->size, data, size);
    der->size += size;
}

#define PUT_FIXED(der, text) put(der, text, sizeof(text) - 1)

/* Makes all that was put from `start` on the content of one element. */
static void wrap(struct der *der, size_t start, enum tag tag)
{
    const size_t size = der->size - start, width = size < 0x80 ? 0 : size <= UINT8_MAX ? 1 : 2;
    unsigned char *at = der->data + start;

    memmove(at + 2 + width, at, size);
    at[0] = (unsigned char)tag;
    at[1] = (unsigned char)(width ? 0x80 | width : size);
    for (size_t i = 0; i < width; i++)
        at[2 + i] = (unsigned char)(size >> 8 * (width - 1 - i));
    der->size += 2 + width;
}

static void put_element(struct der *der, enum tag tag, const void *data, size_t size)
{
    put(der, data, size);
    wrap(der, der->size - size, tag);
}

/* It has the key's identifier, so that the CAs of nested runs differ. */
static void put_name(struct der *der, const uint8_t id[ID_SIZE])
{
    const size_t start = der->size;
    uint64_t number;

    memcpy(&number, id, sizeof(number));
    AUTO_FREE char *name = xasprintf("sbx CA %016jx", (uintmax_t)number);

    PUT_FIXED(der, COMMON_NAME);
    put_element(der, UTF8_STRING, name, strlen(name));
    wrap(der, start, SEQUENCE);
    wrap(der, start, SET);
    wrap(der, start, SEQUENCE);
}

static void put_time(struct der *der, time_t moment)
{
    char text[32];
    struct tm parts;

    strftime(text, sizeof(text), "%Y%m%d%H%M%SZ", gmtime_r(&moment, &parts));
    const size_t skipped = parts.tm_year + 1900 < 2050 ? strlen("20") : 0;

    put_element(der, skipped ? UTC_TIME : GENERALIZED_TIME, text + skipped, strlen(text) - skipped);
}

static void put_subtree(struct der *der, enum tag kind, const void *data, size_t size)
{
    const size_t start = der->size;

    put_element(der, kind, data, size);
    wrap(der, start, SEQUENCE);
}

static void put_host(struct der *der, const struct endpoint *host)
{
    const size_t size = IN6_IS_ADDR_V4MAPPED(&host->ip) ? sizeof(struct in_addr) : sizeof(host->ip);
    unsigned char address_and_mask[2 * sizeof(host->ip)];

    memset(address_and_mask, 0xff, sizeof(address_and_mask));
    memcpy(address_and_mask, host->ip.s6_addr + sizeof(host->ip) - size, size);
    if (host->is_ip)
        put_subtree(der, IP_ADDRESS, address_and_mask, 2 * size);
    else
        put_subtree(der, DNS_NAME, host->host, strlen(host->host));
}

/* A kind of name that the constraints do not mention would be unrestricted. */
static void put_constraints(struct der *der, const struct rules *hosts)
{
    static const unsigned char every_address[2 * sizeof(struct in6_addr)];
    const size_t start = der->size;
    size_t addresses = 0;

    PUT_FIXED(der, NAME_CONSTRAINTS CRITICAL);
    const size_t value = der->size;

    for (size_t i = 0; i < hosts->count; i++) {
        put_host(der, &hosts->items[i]);
        addresses += hosts->items[i].is_ip;
    }
    if (addresses == hosts->count)
        put_host(der, &(struct endpoint){.host = "invalid"});
    wrap(der, value, PERMITTED);
    if (!addresses) {
        const size_t excluded = der->size;

        put_subtree(der, IP_ADDRESS, every_address, 2 * sizeof(struct in_addr));
        put_subtree(der, IP_ADDRESS, every_address, sizeof(every_address));
        wrap(der, excluded, EXCLUDED);
    }
    wrap(der, value, SEQUENCE);
    wrap(der, value, OCTET_STRING);
    wrap(der, start, SEQUENCE);
}

static void put_extensions(struct der *der, const uint8_t id[ID_SIZE], const struct rules *hosts)
{
    const size_t start = der->size;

    PUT_FIXED(der, KEY_IDENTIFIER);
    const size_t value = der->size;

    put_element(der, OCTET_STRING, id, ID_SIZE);
    wrap(der, value, OCTET_STRING);
    wrap(der, start, SEQUENCE);
    PUT_FIXED(der, CA_WITHOUT_SUB_CAS SIGNS_ONLY_CERTIFICATES);
    put_constraints(der, hosts);
    wrap(der, start, SEQUENCE);
    wrap(der, start, EXTENSIONS);
}

static void put_point(struct der *der, const uint8_t point[POINT_SIZE])
{
    const size_t start = der->size;

    PUT_FIXED(der, "\0");
    put(der, point, POINT_SIZE);
    wrap(der, start, BIT_STRING);
}

static void hash(const void *data, size_t size, uint8_t digest[SHA256_DIGEST_SIZE])
{
    struct sha256_ctx context;

    sha256_init(&context);
    sha256_update(&context, size, data);
    sha256_digest(&context, SHA256_DIGEST_SIZE, digest);
}

static void put_signed_part(struct der *der, const uint8_t point[POINT_SIZE],
                            const struct rules *hosts)
{
    uint8_t id[SHA256_DIGEST_SIZE];

    hash(point, POINT_SIZE, id);
    PUT_FIXED(der, VERSION_3_AND_SERIAL_1 ECDSA_WITH_SHA256);
    put_name(der, id);
    const size_t validity = der->size;

    put_time(der, time(NULL) - DAY);
    put_time(der, time(NULL) + (time_t)VALID_DAYS * DAY);
    wrap(der, validity, SEQUENCE);
    put_name(der, id);
    const size_t key = der->size;

    PUT_FIXED(der, KEY_ON_P256);
    put_point(der, point);
    wrap(der, key, SEQUENCE);
    put_extensions(der, id, hosts);
    wrap(der, 0, SEQUENCE);
}

/* nettle has no way to be told of a failure, so it is noted in `context`. */
static void fill_randomly(void *context, size_t size, uint8_t *data)
{
    if (getrandom(data, size, 0) == (ssize_t)size)
        return;
    *(bool *)context = true;
    memset(data, 1, size);
}

static void put_integer(struct der *der, const mpz_t number)
{
    uint8_t bytes[1 + NUMBER_SIZE];
    const size_t size = nettle_mpz_sizeinbase_256_s(number);

    nettle_mpz_get_str_256(size, bytes, number);
    put_element(der, INTEGER, bytes, size);
}

static void sign(struct der *der, const struct ecc_scalar *key, bool *has_failed)
{
    uint8_t digest[SHA256_DIGEST_SIZE];
    struct dsa_signature signature;

    hash(der->data, der->size, digest);
    dsa_signature_init(&signature);
    ecdsa_sign(key, has_failed, fill_randomly, sizeof(digest), digest, &signature);
    PUT_FIXED(der, ECDSA_WITH_SHA256);
    const size_t bits = der->size;

    PUT_FIXED(der, "\0");
    put_integer(der, signature.r);
    put_integer(der, signature.s);
    wrap(der, bits + 1, SEQUENCE);
    wrap(der, bits, BIT_STRING);
    wrap(der, 0, SEQUENCE);
    dsa_signature_clear(&signature);
}

int authority_make(struct authority *authority, const struct rules *hosts, struct error *error)
{
    struct der certificate = {authority->certificate, 0}, key = {authority->key, 0};
    uint8_t point[POINT_SIZE] = {4 /* uncompressed */}, number[NUMBER_SIZE];
    struct ecc_point public;
    struct ecc_scalar private;
    bool has_failed = false;
    mpz_t x, y;

    mpz_inits(x, y, NULL);
    ecc_point_init(&public, nettle_get_secp_256r1());
    ecc_scalar_init(&private, nettle_get_secp_256r1());
    ecdsa_generate_keypair(&public, &private, &has_failed, fill_randomly);
    ecc_point_get(&public, x, y);
    nettle_mpz_get_str_256(NUMBER_SIZE, point + 1, x);
    nettle_mpz_get_str_256(NUMBER_SIZE, point + 1 + NUMBER_SIZE, y);
    put_signed_part(&certificate, point, hosts);
    sign(&certificate, &private, &has_failed);

    ecc_scalar_get(&private, x);
    nettle_mpz_get_str_256(sizeof(number), number, x);
    put_element(&key, INTEGER, "\1", 1);
    put_element(&key, OCTET_STRING, number, sizeof(number));
    PUT_FIXED(&key, "\xa0\x0a" CURVE_P256);
    wrap(&key, 0, SEQUENCE);

    authority->certificate_size = certificate.size;
    authority->key_size = key.size;
    ecc_point_clear(&public);
    ecc_scalar_clear(&private);
    mpz_clears(x, y, NULL);
    return has_failed ? fail(error, "cannot get random bytes for the run's CA") : 0;
}
