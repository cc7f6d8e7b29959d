#include "policy/variables.h"

#include <fnmatch.h>
#include <unistd.h>

#include "base/memory.h"

bool variable_is_pattern(const char *entry)
{
    return !strchr(entry, '=') && strpbrk(entry, "*?[");
}

bool variables_match(const struct strings *entries, const char *variable)
{
    AUTO_FREE char *name = xstrndup(variable, strcspn(variable, "="));

    for (size_t i = 0; i < entries->count; i++)
        if (variable_is_pattern(entries->items[i]) && fnmatch(entries->items[i], name, 0) == 0)
            return true;
    return false;
}

static void add_matches(struct strings *names, const char *pattern)
{
    for (char **variable = environ; variable && *variable; variable++) {
        AUTO_FREE char *name = xstrndup(*variable, strcspn(*variable, "="));

        if (*name && strchr(*variable, '=') && fnmatch(pattern, name, 0) == 0)
            strings_set(names, name);
    }
}

struct strings variables_expand(const struct strings *entries)
{
    struct strings expanded = {0};

    for (size_t i = 0; i < entries->count; i++) {
        if (variable_is_pattern(entries->items[i]))
            add_matches(&expanded, entries->items[i]);
        else
            strings_add(&expanded, entries->items[i]);
    }
    return expanded;
}
