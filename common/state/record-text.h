/* The text of a record, private to state/:
 *
 *   {"version": 1, "id": "…", "name": null, "tier": "process", "started": 1700000000000000,
 *    "command": ["make"], "command_truncated": false, "labels": ["KEY=VALUE"], "cgroups": [],
 *    "writable": ["/home/me/project"]}
 *
 * `started` counts microseconds since 1970. A container's record also has `freezer`, and its
 * process identity as `mark`. */
#pragma once

#include "state/record.h"
#include "state/sandbox.h"

/* NULL if the result would be too large to be read back. */
char *record_text_format(const struct record_fields *fields, struct error *error);

/* Fills in what the record of `sandbox->id` says. If it is missing, damaged or of
 * another version, returns false and changes nothing. */
bool record_text_read(const struct state *state, const char *suffix, struct sandbox *sandbox);

/* The resources of a sandbox, besides its own files, that a sweep must release. */
struct holdings {
    char *name; /* or NULL */
    struct strings cgroups;
};

/* Reads the holdings from a record of any version. An unreadable record gives none. */
struct holdings record_text_holdings(const struct state *state, const char *id);
void holdings_free(struct holdings *holdings);
