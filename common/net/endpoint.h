/* HOST[:PORT], as a rule of --allow-host or as the target of a request.
 *
 * It is made canonical once, when it is parsed: names in lower case without a final dot, and
 * addresses as inet_ntop() prints them. What a resolver could take for another spelling of an
 * address, such as 0x7f.1, is refused. */
#pragma once

#include "base/error.h"
#include "base/strings.h"
#include "net/address.h"

enum { LONGEST_HOST = 253, HTTP_PORT = 80, HTTPS_PORT = 443 };

struct endpoint {
    char host[LONGEST_HOST + 1]; /* without brackets or "*." */
    uint16_t port;               /* 0: not given */
    bool wildcard;               /* any name beneath `host` */
    bool is_ip;
    struct in6_addr ip;
};

/* A number from 1 to 65535. */
int port_parse(const char *text, uint16_t *port, struct error *error);

int endpoint_parse(const char *text, struct endpoint *endpoint, struct error *error);

/* The same, but the host may start with "*.". */
int rule_parse(const char *text, struct endpoint *rule, struct error *error);

bool endpoints_equal(const struct endpoint *one, const struct endpoint *other);

/* Whether it is 127.0.0.1 or ::1: an address that "localhost" has. */
bool endpoint_is_localhost(const struct endpoint *endpoint);

struct endpoint endpoint_of_ip(const struct in6_addr *ip, uint16_t port);
char *endpoint_format(const struct endpoint *endpoint);

/* The option that allows the endpoint, such as "--allow-host example.org". */
char *endpoint_grant(const struct endpoint *endpoint);

struct rules {
    struct endpoint *items;
    size_t count;
};

/* `texts` ends in NULL, or is NULL. The caller frees `items`. */
int rules_parse(char *const *texts, struct rules *rules, struct error *error);

/* The same, through a file with a rule on each line. The first returns a memfd, or -1 with errno.
 */
int rules_write(const struct rules *rules);
int rules_read(int file, struct rules *rules, struct error *error);

/* rules_contain() looks for an identical rule. rules_add() skips a rule that is there already. */
bool rules_contain(const struct rules *rules, const struct endpoint *rule);
void rules_add(struct rules *rules, const struct endpoint *rule);

/* A rule without a port allows 80 and 443. An empty list allows nothing. */
bool rules_allow(const struct rules *rules, const struct endpoint *target);

/* The same for any port. */
bool rules_name_host(const struct rules *rules, const struct endpoint *host);
