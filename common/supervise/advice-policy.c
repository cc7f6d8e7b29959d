/* The advice as a policy file. Each grant is read as the command line would read it, so the file
 * means what the advice says, and a path never becomes anything but an argument. */
#include <stdlib.h>

#include "base/text.h"
#include "cli/table.h"
#include "policy/file.h"
#include "supervise/advice.h"
#include "tier/tier.h"

/* Cuts at spaces, and undoes text_quote(). */
static struct strings words_of(const char *grant)
{
    AUTO_FREE char *word = xstrdup(grant);
    struct strings words = {0};
    bool is_quoted = false;
    size_t length = 0;

    for (const char *next = grant; *next; next++) {
        if (*next == '\'')
            is_quoted = !is_quoted;
        else if (is_quoted || *next != ' ')
            word[length++] = *(!is_quoted && *next == '\\' && next[1] ? ++next : next);
        else {
            strings_push(&words, xstrndup(word, length));
            length = 0;
        }
    }
    strings_push(&words, xstrndup(word, length));
    return words;
}

static const struct cli_option *find_option(const struct tool *tool, const char *word)
{
    AUTO_FREE const struct cli_option **options = tool_options(tool);

    for (size_t i = 0; options[i]; i++) {
        AUTO_FREE char *spelling = option_spelling(options[i]);

        if (streq(spelling, word))
            return options[i];
    }
    return NULL;
}

static int apply(const struct tool *tool, const char *grant, union any_policy *settings)
{
    AUTO(strings_free) struct strings words = words_of(grant);
    struct error ignored;

    for (size_t i = 0; i < words.count; i++) {
        struct argument argument = {.option = find_option(tool, words.items[i])};

        if (!argument.option || (argument.option->argument && !(argument.text = words.items[++i])))
            return -1;
        if (argument.option->type->parse((char *)settings + argument.option->offset, &argument,
                                         &ignored) < 0)
            return -1;
    }
    return 0;
}

/* JSON escapes only the ASCII control characters. With any other, or with a mark that turns the
 * writing direction, the file would not show its reader what it grants. */
static bool is_legible(const char *grant)
{
    AUTO_FREE char *plain = xstrdup(grant);

    for (char *next = plain; *next; next++)
        if ((unsigned char)*next < ' ')
            *next = ' ';
    AUTO_FREE char *escaped = text_escape(plain);

    return streq(escaped, plain);
}

static bool is_replaced(const struct denials *denials, const struct grant *grant)
{
    AUTO_FREE char *real = grant->source ? realpath(grant->source, NULL) : NULL;

    for (size_t i = 0; real && i < denials->count; i++)
        if (denials->items[i].replaces && streq(denials->items[i].replaces, real))
            return true;
    return false;
}

/* Gives `copy` its own versions of the lists that advice adds to, and takes out what is about one
 * run only. */
static void start_from(struct policy *copy, const struct policy *policy,
                       const struct denials *denials)
{
    struct grants *grants = &copy->grants;

    *grants = (struct grants){0};
    for (size_t i = 0; i < policy->grants.count; i++)
        if (!is_replaced(denials, &policy->grants.items[i])) {
            grants->items = array_grow(grants->items, grants->count, sizeof(*grants->items));
            grants->items[grants->count++] = policy->grants.items[i];
        }
    copy->allowed_hosts = (struct rules){0};
    for (size_t i = 0; i < policy->allowed_hosts.count; i++)
        rules_add(&copy->allowed_hosts, &policy->allowed_hosts.items[i]);
    copy->explain = copy->verbose = copy->detach = false;
    copy->explain_policy = copy->report = copy->name = NULL;
}

char *advice_format(const struct denials *denials, const struct policy *policy,
                    struct strings *omitted, struct error *error)
{
    /* Static, since it shares most of its memory with `policy` and so cannot be freed. */
    static union any_policy settings;
    const struct tool tool = tier_options(policy->tier);
    AUTO(strings_free) struct strings grants = {0};

    settings = *(const union any_policy *)policy;
    start_from(&settings.policy, policy, denials);
    /* The later grant of a folder wins, and git needs the one that is no copy. */
    for (size_t i = 0; i < denials->count && !grants.count; i++)
        if (denials->items[i].grant && streq(denials->items[i].grant, GRANT_COW_CWD))
            strings_add(&grants, GRANT_COW_CWD);
    for (size_t i = 0; i < denials->count; i++)
        if (denials->items[i].grant && !strings_contain(&grants, denials->items[i].grant))
            strings_add(&grants, denials->items[i].grant);
    for (size_t i = 0; i < grants.count; i++)
        if (!is_legible(grants.items[i]) || apply(&tool, grants.items[i], &settings) < 0)
            strings_add(omitted, grants.items[i]);
    /* The host's network takes the place of the proxy. */
    if (settings.policy.network == NETWORK_HOST)
        settings.policy.allowed_hosts.count = 0;
    return policy_format(&tool, &settings.policy, error);
}
