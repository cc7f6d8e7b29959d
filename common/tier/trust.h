/* Trust records: what the user has accepted with --trust.
 *
 * They are in the store, which no sandbox sees, as trusted/HASH.json, where HASH is the SHA-256 of
 * the policy file's path. A record is a JSON object:
 *
 *   version   TRUST_VERSION
 *   path      the policy file's; it is there for people to read
 *   sha256    of its bytes
 *   inputs    a list with the `path` and `target` of each of its inputs (policy/inputs.h), and the
 *             `sha256` of those that are read
 *
 * Paths are as text_percent_encode() leaves them. */
#pragma once

#include "base/json-read.h"
#include "policy/inputs.h"

enum { TRUST_VERSION = 1 };

/* Records a policy file, whose bytes have been read, with its inputs. Returns the record. */
struct json *trust_save(const struct policy_input *file, const struct policy_inputs *inputs,
                        struct error *error);

/* Sets `*record` to that of the policy file at `path`, or to NULL if it has none. */
int trust_load(const char *path, struct json **record, struct error *error);

/* Whether the policy file's bytes are those that were trusted. */
bool trust_covers(const struct json *record, const struct policy_input *file);

/* Fails, and names the input, unless each is as it was. */
int trust_check_inputs(const struct json *record, const struct policy_inputs *inputs,
                       struct error *error);
