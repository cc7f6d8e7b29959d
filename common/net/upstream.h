/* The caller's own proxies, as the usual variables name them. */
#pragma once

#include "net/endpoint.h"

struct upstream {
    struct endpoint at; /* with port 0 if there is none */
    char *credentials;  /* USER:PASSWORD, or NULL */
};

struct upstreams {
    struct upstream plain, tunnel; /* for http: URLs, and for CONNECT */
    struct strings exceptions;
};

/* Copies the variables that upstreams_read() looks at. */
struct strings upstreams_variables(void);

/* An error never repeats a value, which may hold a password. */
int upstreams_read(struct upstreams *upstreams, struct error *error);
void upstreams_free(struct upstreams *upstreams);

/* The proxy to reach `target` through, or NULL. */
const struct upstream *upstreams_choose(const struct upstreams *upstreams,
                                        const struct endpoint *target, bool tunnel);
