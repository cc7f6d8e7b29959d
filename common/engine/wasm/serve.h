/* The runner's part in --serve: it binds the port, and plans the frontend (see exchange.h). */
#pragma once

#include "engine/engine.h"
#include "engine/wasm/options.h"

/* Refuses the options that --serve cannot honour, and those that mean nothing without it. */
int serve_check(const struct wasm_policy *options, struct error *error);

/* Scales an outer jail that was planned for one run to many at once, and fills in its frontend,
 * except `on_ready`. Returns the descriptor for JOB_FD_FRONTEND. */
int serve_plan_outer_jail(const struct wasm_policy *options, struct outer_jail *outer_jail,
                          struct error *error);
