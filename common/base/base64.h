#pragma once

#include <stddef.h>

/* The Base64 of RFC 4648, with padding and no line breaks, as a new string. */
char *base64_of(const char *data, size_t length);
