/* The five tiers, and which tool runs each. */
#pragma once

#include "cli/tool.h"
#include "engine/vm/options.h"
#include "engine/wasm/options.h"
#include "policy/options.h"

/* Room for the settings of any runner. */
union any_policy {
    struct policy policy;
    struct vm_policy vm;
    struct wasm_policy wasm;
};

/* The groups that belong to one tier only. */
#define TIER_GROUPS &vm_options, &wasm_options

/* The name of the tool that runs the tier. */
const char *tier_runner(enum tier tier);

/* The path of that tool, beside the running one. */
char *tier_find_runner(enum tier tier, struct error *error);

/* A table of the options that the tier takes, for policy/file.h. */
struct tool tier_options(enum tier tier);

/* Fails if the option of that name belongs to another tier. */
int tier_check_option(enum tier tier, const char *name, struct error *error);
