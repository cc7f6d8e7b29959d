/* The options that only sbx-wasm has. */
#pragma once

#include "cli/option.h"
#include "policy/policy.h"

/* `wasmtime_engine` casts its struct policy to this, so `policy` must stay the first member. */
struct wasm_policy {
    struct policy policy;
    struct limit fuel;
    char *invoke;
    bool inspect;
    char *serve; /* as endpoint_format() spells it */
    struct limit concurrency, max_body;
};

extern const struct option_group wasm_options;

/* With --serve, gives each limit of a request its default, unless it has been given. */
void wasm_policy_settle(struct wasm_policy *options);
