#include "net/upstream.h"

#include <stdlib.h>
#include <strings.h>

#include "base/text.h"

enum { PLAIN, TUNNEL, ALL, EXCEPTIONS };

static const char *const variables[][2] = {
    [PLAIN] = {"http_proxy", "HTTP_PROXY"},
    [TUNNEL] = {"https_proxy", "HTTPS_PROXY"},
    [ALL] = {"all_proxy", "ALL_PROXY"},
    [EXCEPTIONS] = {"no_proxy", "NO_PROXY"},
};

/* The spelling that is set and not empty, or NULL. */
static const char *name_of(size_t which)
{
    for (size_t i = 0; i < COUNT(variables[which]); i++)
        if (*(getenv(variables[which][i]) ?: ""))
            return variables[which][i];
    return NULL;
}

struct strings upstreams_variables(void)
{
    struct strings copies = {0};

    for (size_t i = 0; i < COUNT(variables); i++) {
        const char *name = name_of(i);

        if (name)
            strings_push(&copies, xasprintf("%s=%s", name, getenv(name)));
    }
    return copies;
}

static int read_one(size_t which, struct upstream *upstream, struct error *error)
{
    const char *name = name_of(which) ?: name_of(ALL);
    AUTO_FREE char *url = xstrdup(name ? getenv(name) ?: "" : "");
    char *host = url + strspn(url, " \t");

    if (!name)
        return 0;
    if (strncasecmp(host, "http://", strlen("http://")) == 0)
        host += strlen("http://");
    else if (strstr(host, "://"))
        return fail(error, "%s names no http:// proxy, and sbx can chain to no other; unset it",
                    name);
    char *at = strrchr(host, '@');

    if (at) {
        *at = '\0';
        AUTO_FREE char *both = xasprintf("%s%s", host, strchr(host, ':') ? "" : ":");

        upstream->credentials = text_percent_decode(both);
        host = at + 1;
    }
    host[strcspn(host, "/ \t\r\n")] = '\0';
    if ((at && !upstream->credentials) || endpoint_parse(host, &upstream->at, error) < 0)
        return fail(error, "%s is not of the form http://[USER:PASSWORD@]HOST[:PORT]", name);
    upstream->at.port = upstream->at.port ?: 80;
    return 0;
}

int upstreams_read(struct upstreams *upstreams, struct error *error)
{
    const char *name = name_of(EXCEPTIONS);
    AUTO_FREE char *list = xstrdup(name ? getenv(name) ?: "" : "");

    *upstreams = (struct upstreams){0};
    for (char *rest = list, *word; (word = strsep(&rest, ", \t"));)
        if (*word)
            strings_add(&upstreams->exceptions, word);
    if (read_one(PLAIN, &upstreams->plain, error) < 0)
        return -1;
    return read_one(TUNNEL, &upstreams->tunnel, error);
}

void upstreams_free(struct upstreams *upstreams)
{
    free(upstreams->plain.credentials);
    free(upstreams->tunnel.credentials);
    strings_free(&upstreams->exceptions);
}

static bool is_in_network(const char *word, const struct endpoint *target)
{
    AUTO_FREE char *network = xstrndup(word, strcspn(word, "/"));
    unsigned long bits = strtoul(word + strlen(network) + 1, NULL, 10);
    unsigned skipped = strchr(network, ':') ? 0 : 96;
    struct in6_addr prefix;

    return target->is_ip && bits <= 128 - skipped && ip_parse(network, &prefix) &&
           ip_has_prefix(&target->ip, &prefix, skipped + (unsigned)bits);
}

/* As in curl, a name matches itself and all its subdomains. */
static bool is_excepted(const char *word, const struct endpoint *target)
{
    struct endpoint forms[2];
    struct error ignored;

    if (streq(word, "*"))
        return true;
    if (strchr(word, '/'))
        return is_in_network(word, target);
    if (endpoint_parse(word + strspn(word, "*."), &forms[0], &ignored) < 0)
        return false;
    forms[0].port = forms[0].port ?: target->port;
    forms[1] = forms[0];
    forms[1].wildcard = true;
    return rules_allow(&(struct rules){forms, COUNT(forms)}, target);
}

const struct upstream *upstreams_choose(const struct upstreams *upstreams,
                                        const struct endpoint *target, bool tunnel)
{
    const struct upstream *upstream = tunnel ? &upstreams->tunnel : &upstreams->plain;

    for (size_t i = 0; i < upstreams->exceptions.count; i++)
        if (is_excepted(upstreams->exceptions.items[i], target))
            return NULL;
    return upstream->at.port ? upstream : NULL;
}
