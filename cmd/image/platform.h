/* Platforms, spelled OS/ARCHITECTURE[/VARIANT]. */
#pragma once

#include "base/json-read.h"

#define WASM_PLATFORM "wasip1/wasm"

const char *platform_of_host(void);

/* From an object with the members os, architecture and variant. NULL if it lacks the first two. */
char *platform_read(const struct json *object);

bool platform_is_wasm(const char *platform);

/* How well the platform `offered` matches `wanted`: 0 for not at all, and more for better. */
int platform_fit(const char *offered, const char *wanted);
