/* The parts of an audit. Private to this folder. */
#pragma once

#include "cmd/check/audit/audit.h"

/* Adds a finding, unless one of the same kind and at least the same severity exists for `subject`
 * or for a folder above it. */
void audit_add(struct audit *audit, enum severity severity, const char *kind, const char *subject,
               const char *fix, const char *format, ...) PRINTF(6, 7);

/* Whether the node exposes host files because of the policy or the current folder. */
bool is_granted(const struct audit *audit, const struct node *node);

/* The view's node that exposes `host`, a path without links; a writable node if there is one. NULL
 * if the path is hidden, covered or not in the view. */
const struct node *find_exposure(const struct audit *audit, const char *host);

/* Whether the file's permissions would let the program read `host` through `node`. */
bool may_read(const struct node *node, const char *host);

/* For a message: "through a read-only grant", or the like. */
char *describe_route(const struct node *node);

void audit_secrets(struct audit *audit);
void audit_grants(struct audit *audit, const struct strings *policy_files);
void audit_variables(struct audit *audit);
void audit_network(struct audit *audit);
void audit_settings(struct audit *audit);
