/* What a policy file depends on besides its own text: where its paths lead, and what is in the
 * files that it pulls in. A sandbox may be able to change both, so --trust records them
 * (tier/trust.h). Each is looked at once, and what is checked is then what is used. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

struct policy_input {
    char *path;   /* absolute */
    char *target; /* the same without links; it need not exist. "" if the path cannot be followed */
    char *bytes;  /* if the file has been read, or NULL */
    size_t length;
};

struct policy_inputs {
    struct policy_input *items; /* each path once */
    size_t count;
    struct strings missing; /* the options whose optional path does not exist, as they are typed */
};

/* The entry for `path`, which is added if it is new. It is valid until the next is added. */
struct policy_input *inputs_add(struct policy_inputs *inputs, const char *path);

/* The same with its bytes. NULL with an error, which starts with the path, if it is no regular file
 * within the limit of a policy file. */
const struct policy_input *inputs_read(struct policy_inputs *inputs, const char *path,
                                       struct error *error);

void inputs_free(struct policy_inputs *inputs);
