/* A user's seccomp profile, in the format of Docker, Podman and OCI, as a filter. */
#pragma once

#include "base/json-read.h"
#include "core/seccomp/filter.h"

/* Compiles it for the native ABI. `capabilities` is the mask that the program will have, for the
 * profile's includes and excludes. The caller frees `filter->filter`. */
int profile_compile(const struct json *document, uint64_t capabilities, struct sock_fprog *filter,
                    struct error *error);

/* The same for a file, by the helper program compile-profile, so that the caller
 * needs no libseccomp. */
int profile_load(const char *path, uint64_t capabilities, struct sock_fprog *filter,
                 struct error *error);
