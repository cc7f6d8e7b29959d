#include "secrets.h"

#include <nettle/base64.h>
#include <strings.h>

#include "base/base64.h"

struct secrets secrets;

static bool goes_to(struct secret *secret, const struct endpoint *target)
{
    return rules_allow(&(struct rules){&secret->host, 1}, target);
}

bool secrets_go_to(const struct endpoint *target)
{
    for (size_t i = 0; i < secrets.count; i++)
        if (goes_to(&secrets.items[i], target))
            return true;
    return false;
}

bool secrets_may_go_to(const struct endpoint *target)
{
    return secrets_go_to(target) ||
           (endpoint_is_localhost(target) &&
            secrets_go_to(&(struct endpoint){"localhost", .port = target->port}));
}

/* A name could lead anywhere, so the socket is asked. */
bool secrets_take_plain_text(const struct connection *connection, const struct endpoint *target,
                             const struct upstream *upstream)
{
    union address peer;
    socklen_t length = sizeof(peer);

    return secrets_may_go_to(target) && !upstream &&
           getpeername(connection->outside.fd, &peer.any, &length) == 0 &&
           address_is_loopback(&peer, length);
}

static bool fill_in(char *data, size_t length, const struct endpoint *target)
{
    bool has_changed = false;

    for (struct secret *secret = secrets.items; secret < secrets.items + secrets.count; secret++) {
        const size_t size = strlen(secret->value);

        for (char *at = data;
             goes_to(secret, target) &&
             (at = memmem(at, length - (size_t)(at - data), secret->placeholder, size));) {
            at = mempcpy(at, secret->value, size);
            has_changed = true;
        }
    }
    return has_changed;
}

static void fill_in_basic(char *token, const struct endpoint *target, struct replacements *echoes)
{
    const size_t length = strlen(token);
    AUTO_FREE char *plain = xcalloc(BASE64_DECODE_LENGTH(length) + 1, 1);
    struct base64_decode_ctx decoder;
    size_t size = 0;

    base64_decode_init(&decoder);
    if (!base64_decode_update(&decoder, &size, (uint8_t *)plain, length, token) ||
        BASE64_ENCODE_RAW_LENGTH(size) != length || !fill_in(plain, size, target))
        return;
    AUTO_FREE char *filled = base64_of(plain, size);

    replacements_add(echoes, filled, token, length);
    memcpy(token, filled, length);
}

void secrets_fill_in(struct head *head, const struct endpoint *target, struct replacements *echoes)
{
    const size_t scheme = strlen("Basic ");

    for (size_t i = 0; i < secrets.count; i++)
        replacements_add_secret(echoes, &secrets.items[i]);
    for (struct field *field = head->fields; field < head->fields + head->count; field++) {
        char *value = field->value;

        /* These have been parsed already. */
        if (strcasecmp(field->name, "Content-Length") == 0 || strcasecmp(field->name, "Host") == 0)
            continue;
        if (!fill_in(value, strlen(value), target) && strncasecmp(value, "Basic ", scheme) == 0)
            fill_in_basic(value + scheme + strspn(value + scheme, " "), target, echoes);
    }
}
