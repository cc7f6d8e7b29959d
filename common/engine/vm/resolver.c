#include "engine/vm/resolver.h"

#include <fcntl.h>

#include "base/file.h"
#include "engine/vm/machine.h"

/* The guest's loopback is not the host's, nor is its link, which an IPv6 address may name. */
static char *redirect_name_servers(const char *text)
{
    AUTO(strings_free) struct strings lines = strings_split(text, '\n');
    char *result = xstrdup("");

    for (size_t i = 0; i < lines.count; i++) {
        AUTO_FREE char *before = result;
        const char *line = lines.items[i], *server = after_prefix(line, "nameserver");

        server = server ? server + strspn(server, " \t") : "";
        if (after_prefix(server, "127.") || after_prefix(server, "0.0.0.0") || strchr(server, ':'))
            line = "nameserver " GUEST_NAME_SERVER;
        result = xasprintf("%s%s%s", before, i ? "\n" : "", line);
    }
    return result;
}

void resolver_show(struct view *jail)
{
    enum { LONGEST = 64 << 10 };
    const struct node *shown = view_find(jail, JAIL_EXPORT "/etc/resolv.conf");
    AUTO_FREE char *text = shown && shown->origin == FROM_CONFIG && shown->kind == NODE_BIND
                               ? read_file(AT_FDCWD, shown->source, LONGEST, NULL)
                               : NULL;
    AUTO_FREE char *redirected = text ? redirect_name_servers(text) : NULL;

    if (!text)
        return;
    view_make(jail, NODE_FILE, FROM_CONFIG, "/etc/resolv.conf", text);
    view_make(jail, NODE_FILE, FROM_CONFIG, JAIL_EXPORT "/etc/resolv.conf", redirected);
}
