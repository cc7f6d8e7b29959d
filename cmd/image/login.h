/* Authenticating to a registry. */
#pragma once

#include "cmd/image/credentials.h"
#include "cmd/image/http.h"

struct login {
    struct credentials credentials;
    bool searched;       /* credentials_find() has been called */
    char *authorization; /* the Authorization header's value, or NULL */
};

/* Sets `authorization` from the challenges of a 401. It stays NULL if none can be answered. */
int login_answer(struct login *login, struct http *http, const struct reference *reference,
                 const struct strings *challenges, struct error *error);

/* Adds a remedy to a refusal: check the credentials that were sent, or log in. */
int login_explain(const struct login *login, const struct reference *reference,
                  struct error *error);

void login_free(struct login *login);
