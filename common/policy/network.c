/* The options for the network. */
#include "cli/types.h"
#include "net/ports.h"
#include "policy/policy.h"
#include "policy/types.h"

const char *network_name(size_t index)
{
    static const char *const names[] = {
        [NETWORK_NONE] = "none", [NETWORK_HOST] = "host", [NETWORK_NAT] = "nat"};

    return index < COUNT(names) ? names[index] : NULL;
}

static int parse_network(void *field, const struct argument *argument, struct error *error)
{
    return choice_type.parse(field, argument, error);
}

static void format_network(const void *field, struct strings *arguments)
{
    strings_add(arguments, network_name(*(const enum network *)field));
}

const struct option_type network_type = {.parse = parse_network, .format = format_network};

static int parse_allowed_host(void *field, const struct argument *argument, struct error *error)
{
    struct endpoint rule;

    if (rule_parse(argument->text, &rule, error) < 0)
        return -1;
    rules_add(field, &rule);
    return 0;
}

static void format_allowed_hosts(const void *field, struct strings *arguments)
{
    const struct rules *rules = field;

    for (size_t i = 0; i < rules->count; i++)
        strings_push(arguments, endpoint_format(&rules->items[i]));
}

const struct option_type allowed_host_type = {parse_allowed_host, format_allowed_hosts,
                                              .repeatable = true};

/* A mapping replaces an earlier one with the same outside port. */
static int parse_published(void *field, const struct argument *argument, struct error *error)
{
    struct published_ports *list = field;
    struct published published;
    size_t kept = 0;

    if (published_parse(argument->text, &published, error) < 0)
        return -1;
    for (size_t i = 0; i < list->count; i++)
        if (!endpoints_equal(&list->items[i].outside, &published.outside))
            list->items[kept++] = list->items[i];
    if (kept == MOST_PUBLISHED)
        return fail(error, "at most %d ports can be published", MOST_PUBLISHED);
    list->items = xrealloc(list->items, kept + 1, sizeof(published));
    list->items[kept] = published;
    list->count = kept + 1;
    return 0;
}

static void format_published(const void *field, struct strings *arguments)
{
    const struct published_ports *list = field;

    for (size_t i = 0; i < list->count; i++)
        strings_push(arguments, published_format(&list->items[i]));
}

const struct option_type published_type = {parse_published, format_published, .repeatable = true};
