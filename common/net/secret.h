/* How the supervisor gives the gateway what --secret needs, in two files. The first has a struct
 * authority, and then a struct secret for each. The second has the CAs that vouch for servers, as
 * PEM. */
#pragma once

#include "net/authority.h"

/* A shorter value would turn up in answers by chance, and be replaced there. */
enum { SHORTEST_SECRET = 6, LONGEST_SECRET = 8 << 10 };

/* The placeholder is as long as the value, so that replacing one by the other moves no byte. */
struct secret {
    struct endpoint host;
    char placeholder[LONGEST_SECRET + 1], value[LONGEST_SECRET + 1];
};
