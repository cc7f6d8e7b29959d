/* The certificate authority of a run with --secret, by which the gateway passes for some hosts.
 *
 * The sandbox must have its certificate before the command starts. OpenSSL takes longer to load and
 * set up than a whole run does, so this one certificate is signed with nettle. */
#pragma once

#include "net/endpoint.h"

enum { MOST_SECRETS = 64 };

/* Both are DER: an X.509 certificate, and the ECPrivateKey of RFC 5915. */
struct authority {
    size_t certificate_size, key_size;
    unsigned char certificate[1024 + MOST_SECRETS * (LONGEST_HOST + 8)], key[128];
};

/* Makes a CA with a new key, which can vouch only for `hosts`, and for names beneath them. */
int authority_make(struct authority *authority, const struct rules *hosts, struct error *error);
