#include "net/endpoint.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <limits.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/text.h"

#define DIGITS "0123456789"

enum { LONGEST_LABEL = 63 };

int port_parse(const char *text, uint16_t *port, struct error *error)
{
    size_t length = strspn(text, DIGITS);
    unsigned long number = text[length] ? 0 : strtoul(text, NULL, 10);

    if (number == 0 || number > UINT16_MAX)
        return fail(error, "'%s' is not a port from 1 to 65535", text);
    *port = (uint16_t)number;
    return 0;
}

struct endpoint endpoint_of_ip(const struct in6_addr *ip, uint16_t port)
{
    struct endpoint endpoint = {.port = port, .is_ip = true, .ip = *ip};

    ip_format(ip, endpoint.host);
    return endpoint;
}

static bool is_name(const char *name)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyz" DIGITS "-_";
    struct in_addr ignored;

    for (const char *label = name;; label++) {
        size_t length = strspn(label, allowed);

        if (length == 0 || length > LONGEST_LABEL || *label == '-')
            return false;
        if (!label[length])
            return strspn(label, DIGITS) < length && !inet_aton(name, &ignored);
        label += length;
        if (*label != '.')
            return false;
    }
}

static int take_host(char *host, struct endpoint *endpoint, struct error *error)
{
    size_t length = strlen(host);

    if (length && host[length - 1] == '.')
        host[--length] = '\0';
    if (ip_parse(host, &endpoint->ip)) {
        *endpoint = endpoint_of_ip(&endpoint->ip, 0);
        return 0;
    }
    if (length > LONGEST_HOST)
        return fail(error, "a host name has at most %d characters", LONGEST_HOST);
    for (size_t i = 0; i < length; i++) {
        if (!isascii(host[i]))
            return fail(error, "'%s' is not ASCII; write its xn-- form", host);
        endpoint->host[i] = (char)tolower(host[i]);
    }
    return is_name(endpoint->host) ? 0 : fail(error, "'%s' is not a host name or address", host);
}

int endpoint_parse(const char *text, struct endpoint *endpoint, struct error *error)
{
    AUTO_FREE char *copy = xstrdup(text);
    char *host = copy, *colon = strrchr(copy, ':'), *bracket = strchr(copy, ']');

    *endpoint = (struct endpoint){0};
    if (*copy == '[' && bracket && (!bracket[1] || bracket + 1 == colon) &&
        memchr(copy, ':', (size_t)(bracket - copy))) {
        colon = bracket[1] ? colon : NULL;
        *bracket = '\0';
        host++;
    } else if (colon != strchr(copy, ':')) {
        colon = NULL;
    }
    if (colon)
        *colon = '\0';
    if (take_host(host, endpoint, error) < 0)
        return -1;
    return colon ? port_parse(colon + 1, &endpoint->port, error) : 0;
}

int rule_parse(const char *text, struct endpoint *rule, struct error *error)
{
    const char *domain = after_prefix(text, "*.");

    if (strchr(text, '/'))
        return fail(error, "'%s' is not HOST[:PORT]; leave out any scheme, path or mask", text);
    if (strchr(text, ','))
        return fail(error, "'%s' is not HOST[:PORT]; give each host by itself", text);
    if (strchr(domain ?: text, '*'))
        return fail(error, "'%s': a wildcard has the form *.DOMAIN; for all hosts use --net nat",
                    text);
    if (endpoint_parse(domain ?: text, rule, error) < 0)
        return -1;
    rule->wildcard = domain != NULL;
    return domain && rule->is_ip ? fail(error, "'%s': an address takes no wildcard", text) : 0;
}

char *endpoint_format(const struct endpoint *endpoint)
{
    bool brackets = strchr(endpoint->host, ':') != NULL;
    const char *before = brackets ? "[" : endpoint->wildcard ? "*." : "";
    const char *after = brackets ? "]" : "";

    return endpoint->port ? xasprintf("%s%s%s:%u", before, endpoint->host, after, endpoint->port)
                          : xasprintf("%s%s%s", before, endpoint->host, after);
}

static bool is_usual_port(uint16_t port)
{
    return port == HTTP_PORT || port == HTTPS_PORT;
}

char *endpoint_grant(const struct endpoint *endpoint)
{
    struct endpoint rule = *endpoint;

    if (is_usual_port(rule.port))
        rule.port = 0;
    AUTO_FREE char *text = endpoint_format(&rule);
    AUTO_FREE char *quoted = text_quote(text);

    return xasprintf("--allow-host %s", quoted);
}

bool endpoints_equal(const struct endpoint *one, const struct endpoint *other)
{
    return streq(one->host, other->host) && one->port == other->port &&
           one->wildcard == other->wildcard;
}

bool endpoint_is_localhost(const struct endpoint *endpoint)
{
    return streq(endpoint->host, "127.0.0.1") || streq(endpoint->host, "::1");
}

bool rules_contain(const struct rules *rules, const struct endpoint *rule)
{
    for (size_t i = 0; i < rules->count; i++)
        if (endpoints_equal(&rules->items[i], rule))
            return true;
    return false;
}

void rules_add(struct rules *rules, const struct endpoint *rule)
{
    if (rules_contain(rules, rule))
        return;
    rules->items = array_grow(rules->items, rules->count, sizeof(*rule));
    rules->items[rules->count++] = *rule;
}

int rules_parse(char *const *texts, struct rules *rules, struct error *error)
{
    struct endpoint rule = {0};

    for (*rules = (struct rules){0}; texts && *texts; texts++) {
        if (rule_parse(*texts, &rule, error) < 0)
            return -1;
        rules_add(rules, &rule);
    }
    return 0;
}

int rules_write(const struct rules *rules)
{
    AUTO_FREE char *text = NULL;
    size_t length;
    FILE *out = xopen_memstream(&text, &length);

    for (size_t i = 0; i < rules->count; i++) {
        AUTO_FREE char *rule = endpoint_format(&rules->items[i]);

        fprintf(out, "%s\n", rule);
    }
    xclose_memstream(out);
    return memory_file(text, length);
}

int rules_read(int file, struct rules *rules, struct error *error)
{
    AUTO_FREE char *text = read_all(file, SSIZE_MAX, NULL);
    AUTO(strings_free) struct strings lines = strings_split(text ?: "", '\n');

    *rules = (struct rules){0};
    strings_remove(&lines, lines.count - 1);
    return text ? rules_parse(lines.items, rules, error)
                : fail_errno(error, "cannot read the rules");
}

static bool covers_host(const struct endpoint *rule, const struct endpoint *target)
{
    size_t length = strlen(target->host), tail = strlen(rule->host);

    if (!rule->wildcard)
        return streq(rule->host, target->host);
    return !target->is_ip && length > tail && target->host[length - tail - 1] == '.' &&
           streq(target->host + length - tail, rule->host);
}

bool rules_allow(const struct rules *rules, const struct endpoint *target)
{
    for (const struct endpoint *rule = rules->items; rule < rules->items + rules->count; rule++)
        if ((rule->port ? rule->port == target->port : is_usual_port(target->port)) &&
            covers_host(rule, target))
            return true;
    return false;
}

bool rules_name_host(const struct rules *rules, const struct endpoint *host)
{
    for (size_t i = 0; i < rules->count; i++)
        if (covers_host(&rules->items[i], host))
            return true;
    return false;
}
