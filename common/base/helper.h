/* Helper programs: the work that needs a large library is done by a program of its own, so that a
 * run without that work does not load the library. They are in cmd/libexec/helpers. */
#pragma once

#include "base/subprocess.h"

/* The path of a helper program, without links; or NULL with an error. */
char *helper_find(const char *name, struct error *error);

/* Runs the helper that arguments[0] names, unless `path` is set, and captures its output. If the
 * helper fails, its error is copied to `error`. */
int helper_call(struct subprocess process, size_t limit, struct capture *capture,
                struct error *error);

/* In a helper: passes the error on to helper_call(), and returns the status for main(). */
int helper_fail(const struct error *error);
