/* What the program can reach, and who can reach it. */
#include "cmd/check/audit/steps.h"

#include "net/ports.h"

#define NAME_HOSTS "name the hosts that the job needs with --allow-host instead"

static void check_rule(struct audit *audit, const struct endpoint *rule)
{
    AUTO_FREE char *text = endpoint_format(rule);

    if (rule->is_ip && !ip_is_public(&rule->ip))
        audit_add(audit, SEVERITY_WARNING, "network", text,
                  "leave it out unless that service is meant for untrusted clients",
                  "%s is the host itself or in a private network, where services often trust "
                  "whoever connects",
                  text);
    else if (rule->wildcard)
        audit_add(audit, SEVERITY_WARNING, "network", text, "name the hosts one by one",
                  "whoever controls a name under %s can receive all that the program can read",
                  rule->host);
    else
        audit_add(audit, SEVERITY_NOTE, "network", text, "hide what must not leave",
                  "the program can send to %s all that it can read", text);
}

static void check_port(struct audit *audit, const struct published *published)
{
    AUTO_FREE char *text = published_format(published);
    const struct endpoint *outside = &published->outside;
    bool is_any = streq(outside->host, "0.0.0.0") || streq(outside->host, "::");

    if (is_any || !ip_is_loopback(&outside->ip))
        audit_add(audit, SEVERITY_WARNING, "network", text, "leave out the address",
                  "with -p %s other machines can reach the program", text);
}

void audit_network(struct audit *audit)
{
    const struct policy *policy = audit->policy;

    if (policy->network == NETWORK_HOST)
        audit_add(audit, SEVERITY_SERIOUS, "network", "--net", NAME_HOSTS,
                  "with --net host the program reaches the services on the host's loopback, the "
                  "local network and a cloud's metadata, and can send out all that it can read");
    if (policy->network == NETWORK_NAT)
        audit_add(audit, SEVERITY_WARNING, "network", "--net", NAME_HOSTS,
                  "with --net nat the program reaches any host on the internet, and can send out "
                  "all that it can read");
    for (size_t i = 0; i < policy->allowed_hosts.count; i++)
        check_rule(audit, &policy->allowed_hosts.items[i]);
    for (size_t i = 0; i < policy->published.count; i++)
        check_port(audit, &policy->published.items[i]);
}
