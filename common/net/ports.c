#include "net/ports.h"

#include <fcntl.h>
#include <strings.h>
#include <unistd.h>

#include "base/file.h"

int listening_place_parse(const char *text, struct endpoint *place, struct error *error)
{
    const struct in6_addr loopback = loopback_four();

    *place = endpoint_of_ip(&loopback, 0);
    if (!strchr(text, ':'))
        return port_parse(text, &place->port, error);
    if (endpoint_parse(text, place, error) < 0)
        return -1;
    if (streq(place->host, "localhost"))
        *place = endpoint_of_ip(&loopback, place->port);
    if (!place->is_ip || !place->port)
        return fail(error, "'%s': ADDR must be an address, such as 0.0.0.0 or [::1]", text);
    return 0;
}

int published_parse(const char *text, struct published *published, struct error *error)
{
    AUTO_FREE char *outside = xstrdup(text);
    char *colon = strrchr(outside, ':'), *slash = strrchr(outside, '/');

    if (slash && strcasecmp(slash, "/tcp") != 0)
        return fail(error, "'%s': only TCP ports can be published", text);
    if (!colon)
        return fail(error, "'%s' is not [ADDR:]HOSTPORT:PORT; write both ports, as in 8080:80",
                    text);
    if (slash)
        *slash = '\0';
    *colon = '\0';
    if (port_parse(colon + 1, &published->inside, error) < 0)
        return -1;
    return listening_place_parse(outside, &published->outside, error);
}

char *published_format(const struct published *published)
{
    AUTO_FREE char *outside = endpoint_format(&published->outside);

    return xasprintf("%s:%u", outside, published->inside);
}

bool port_has_listener(uint16_t port)
{
    enum { LONGEST_TABLE = 16 << 20 };
    AUTO_FREE char *four = read_file(AT_FDCWD, "/proc/net/tcp", LONGEST_TABLE, NULL);
    AUTO_FREE char *six = read_file(AT_FDCWD, "/proc/net/tcp6", LONGEST_TABLE, NULL);
    /* Only a listener has the unspecified address for its peer. */
    AUTO_FREE char *row = xasprintf(":%04X 00000000", port);
    AUTO_FREE char *long_row = xasprintf("%s%024d", row, 0);

    return (four && strstr(four, row)) || (six && strstr(six, long_row));
}
