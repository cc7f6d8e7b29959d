/* A ClientHello, and the spelling of a host. */
#include <arpa/inet.h>

#include "../../../cmd/libexec/gateway/gateway.h"
#include "../fuzz.h"
#include "net/ports.h"

/* It is made canonical once. */
static void try_host(const char *text)
{
    struct endpoint first, second;
    struct published published;
    struct error error;

    published_parse(text, &published, &error);
    if (rule_parse(text, &first, &error) < 0)
        return;
    AUTO_FREE char *spelled = endpoint_format(&first);

    require(rule_parse(spelled, &second, &error) == 0 && streq(first.host, second.host));
    require(first.port == second.port && first.wildcard == second.wildcard &&
            first.is_ip == second.is_ip);
    /* No resolver takes a name for an address. */
    require(first.is_ip || !inet_aton(first.host, &(struct in_addr){0}));
}

static void run(const char *data, size_t size)
{
    char name[LONGEST_HOST + 1], early[LONGEST_HOST + 1];
    AUTO_FREE char *exact = memcpy(xcalloc(size, 1), data, size);
    enum hello whole = hello_parse(exact, size, name);

    /* How the bytes are cut into packets decides nothing. */
    for (size_t cut = size / 2; cut; cut /= 2) {
        enum hello part = hello_parse(exact, size - cut, early);

        require(part == HELLO_PARTIAL || (part == whole && streq(early, name)));
    }
    try_host(whole == HELLO_WHOLE ? name : data);
}

const struct target tls_target = {.name = "tls", .run = run};
