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
    AUTO_FREE char *text = endpoint_format(&rule);

    if (!strings_contain(field, text))
        strings_add(field, text);
    return 0;
}

const struct option_type allowed_host_type = {parse_allowed_host, format_strings,
                                              .repeatable = true};

static int parse_published(void *field, const struct argument *argument, struct error *error)
{
    struct strings *list = field;
    struct published published;

    if (published_parse(argument->text, &published, error) < 0)
        return -1;
    AUTO_FREE char *text = published_format(&published);
    size_t outside = (size_t)(strrchr(text, ':') + 1 - text);

    for (size_t i = list->count; i-- > 0;)
        if (strncmp(list->items[i], text, outside) == 0)
            strings_remove(list, i);
    if (list->count == MOST_PUBLISHED)
        return fail(error, "at most %d ports can be published", MOST_PUBLISHED);
    strings_add(list, text);
    return 0;
}

const struct option_type published_type = {parse_published, format_strings, .repeatable = true};
