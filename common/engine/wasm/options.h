/* The options that only sbx-wasm has. */
#pragma once

#include "cli/option.h"
#include "policy/policy.h"

/* What `wasmtime_engine` takes its policy to be the first member of. */
struct wasm_policy {
    struct policy policy;
    struct limit fuel;
    char *invoke;
    bool inspect;
};

extern const struct option_group wasm_options;
