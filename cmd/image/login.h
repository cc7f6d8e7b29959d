/* Answering a registry that asks who is calling. */
#pragma once

#include "cmd/image/credentials.h"
#include "cmd/image/http.h"

struct login {
    struct credentials credentials;
    bool searched;       /* for those */
    char *authorization; /* the value of that header, or NULL */
};

/* Sets `authorization` from the challenges of a 401. It stays NULL if there is nothing to say. */
int login_answer(struct login *login, struct http *http, const struct reference *reference,
                 const struct strings *challenges, struct error *error);

/* Adds to a refusal whose credentials were sent, if any. */
int login_explain(const struct login *login, const struct reference *reference,
                  struct error *error);

void login_free(struct login *login);
