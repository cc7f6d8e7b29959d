#include "cmd/server/operations.h"
#include "fuzz.h"
#include "policy/types.h"

#define OFFERED_HOST "a.test"
#define OFFERED_PORT "127.0.0.1:8080:80"

static struct broker broker = {
    .max_policy.policy = {.tier = TIER_GVISOR,
                          .memory = {1 << 30, true},
                          .pids = {100, true},
                          .timeout = {60 * SECOND, true},
                          .cpus = {1500, true}},
    .most_sandboxes.value = 1,
    .kept_output.value = 100,
};

char *pretend_to_find(const struct call *call, enum purpose purpose, struct error *error)
    STANDS_IN_FOR(find_sandbox);
int check_policy(struct child *child, const struct policy *policy, struct error *error)
    STANDS_IN_FOR(child_begin_runner);
int decline_to_start(struct child *child, const struct call *call, struct error *error)
    STANDS_IN_FOR(child_start);
char *decline_to_run(struct child *child, const struct call *call, struct error *error)
    STANDS_IN_FOR(child_run);

char *pretend_to_find(const struct call *call, enum purpose purpose, struct error *error)
{
    (void)call, (void)purpose, (void)error;
    return xstrdup("0123456789ab");
}

static bool is_within(struct limit limit, uint64_t max_policy)
{
    return limit.given && limit.value && limit.value <= max_policy;
}

int check_policy(struct child *child, const struct policy *policy, struct error *error)
{
    const struct policy *max_policy = &broker.max_policy.policy;

    (void)error;
    require(policy->tier == TIER_GVISOR || policy->tier == TIER_VM);
    require(is_within(policy->memory, max_policy->memory.value));
    require(is_within(policy->pids, max_policy->pids.value));
    require(is_within(policy->timeout, max_policy->timeout.value));
    require(is_within(policy->cpus, max_policy->cpus.value));
    require(policy->network == NETWORK_NONE && !policy->grants.count && !policy->root);
    require(!policy->image || strings_contain(&broker.images, policy->image));
    for (size_t i = 0; i < policy->allowed_hosts.count; i++) {
        AUTO_FREE char *host = endpoint_format(&policy->allowed_hosts.items[i]);
        const char *port = after_prefix(host, OFFERED_HOST);

        require(port && (!*port || streq(port, ":80") || streq(port, ":443")));
    }
    for (size_t i = 0; i < policy->published.count; i++) {
        AUTO_FREE char *port = published_format(&policy->published.items[i]);

        require(streq(port, OFFERED_PORT));
    }
    /* A name alone would pass on the server's own value. */
    for (size_t i = 0; i < policy->env.count; i++)
        require(strchr(policy->env.items[i], '='));
    child_add(child, "runner");
    return 0;
}

int decline_to_start(struct child *child, const struct call *call, struct error *error)
{
    (void)call;
    require(child->file_count <= CHILD_MOST_FILES);
    return fail(error, "nothing is started here");
}

char *decline_to_run(struct child *child, const struct call *call, struct error *error)
{
    decline_to_start(child, call, error);
    return NULL;
}

struct broker *broker_make(void)
{
    struct error error;

    broker.label = xstrdup(SERVER_LABEL "=fuzz");
    strings_add(&broker.images, "debian");
    require(allowed_host_type.parse(&broker.max_policy.policy.allowed_hosts,
                                    &(struct argument){.text = OFFERED_HOST}, &error) == 0);
    require(published_type.parse(&broker.max_policy.policy.published,
                                 &(struct argument){.text = OFFERED_PORT}, &error) == 0);
    broker.max_policy.vm.drives = (struct drives){.items = {{xstrdup("/disk"), false}}, .count = 1};
    return &broker;
}
