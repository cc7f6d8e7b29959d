/* The parts of an audit. Private to this folder. */
#pragma once

#include "cmd/check/audit/audit.h"

/* Adds a finding, unless there is one of that kind about that subject or a folder above it that is
 * at least as severe. */
void audit_add(struct audit *audit, enum severity severity, const char *kind, const char *subject,
               const char *fix, const char *format, ...) PRINTF(6, 7);

/* Whether the node shows something of the host's because of the policy or the current folder. */
bool is_granted(const struct audit *audit, const struct node *node);

/* The node through which a host path without links is seen, a writable one if there is any.
 * NULL if it is hidden, covered or not shown. */
const struct node *find_exposure(const struct audit *audit, const char *host);

/* Whether the program would have the permission to read the file there. */
bool may_read(const struct node *node, const char *host);

/* "through the grant of '/path'", or the like. */
char *describe_route(const struct node *node);

void audit_secrets(struct audit *audit);
void audit_grants(struct audit *audit, const struct strings *policy_files);
void audit_variables(struct audit *audit);
void audit_network(struct audit *audit);
void audit_settings(struct audit *audit);
