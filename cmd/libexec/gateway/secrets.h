/* --secret: the gateway reads the HTTP that goes to a secret's host, puts the value in the place of
 * the placeholder, and takes it out of the answers again.
 *
 *   secrets.c       which values go where, and into which fields
 *   replacements.c  values and placeholders in a stream of bytes
 *   tls-contexts.c  the certificates: whom we trust, and how we pass for the hosts
 *   tls.c           TLS on both sides of a connection */
#pragma once

#include "gateway.h"
#include "http.h"
#include "net/secret.h"

/* replacements.c */

/* A value may come back with each byte percent-encoded, or within the longest Basic credentials. */
enum { LONGEST_ECHO = STREAM_BUFFER };

/* Texts to replace, each by one of the same length. The longest comes first. */
struct replacements {
    struct replacement {
        char *from, *to;
        size_t length;
    } * items;
    size_t count;
    bool has_any_text; /* and not only the letters, digits and signs that keys usually have */
};

void replacements_add(struct replacements *list, const char *from, const char *to, size_t length);

/* Adds the value as it is, and as it appears in Base64, in a URL and in JSON. */
void replacements_add_secret(struct replacements *list, const struct secret *secret);
void replacements_free(struct replacements *list);

/* Replaces in place, and returns how many bytes are settled. Unless `is_last`, the rest may be the
 * start of a match, and must be given again before the bytes that follow. */
size_t replacements_apply(const struct replacements *list, char *data, size_t length, bool is_last);

/* secrets.c */

extern struct secrets {
    struct secret *items;
    size_t count;
} secrets;

bool secrets_go_to(const struct endpoint *target);

/* The same before the client has named the host, which may turn out to be localhost. */
bool secrets_may_go_to(const struct endpoint *target);

/* Whether they may go there without TLS, since `outside` ends at the loopback. */
bool secrets_take_plain_text(const struct connection *connection, const struct endpoint *target,
                             const struct upstream *upstream);

/* Puts the values for `target` into a request's fields, and adds the ways back to `echoes`. */
void secrets_fill_in(struct head *head, const struct endpoint *target, struct replacements *echoes);

/* tls-contexts.c: takes the files of net/secret.h. */
int tls_start(int secrets_file, int trusted_file);

/* These return NULL on failure. */
struct ssl_st *tls_new_server(void);
struct ssl_st *tls_new_client(const struct endpoint *target);

/* tls.c */

/* Gives both streams a layer of TLS. If only the server's side fails, this succeeds and sets
 * `refusal`, so that the client can be told why. Either way, call tls_close() on both. */
int tls_open(struct connection *connection, const struct endpoint *target, struct refusal *refusal);
void tls_close(struct stream *stream);
