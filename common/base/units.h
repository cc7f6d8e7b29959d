/* Sizes, durations and numbers as users spell them. Errors name the text and a good form. */
#pragma once

#include <stdint.h>

#include "base/clock.h"
#include "base/error.h"

/* The parsers refuse values above INT64_MAX, and round a non-zero value up to at
 * least 1, so that a tiny limit never turns into no limit. */
int parse_size(const char *text, uint64_t *bytes, struct error *error);
int parse_duration(const char *text, usec_t *duration, struct error *error);
int parse_count(const char *text, uint64_t *count, struct error *error);

/* A decimal fraction, in thousandths: "0.5" gives 500. */
int parse_thousandths(const char *text, uint64_t *thousandths, struct error *error);

/* The shortest spelling that parses back to exactly the same value. */
char *format_size(uint64_t bytes);
char *format_duration(usec_t duration);
char *format_count(uint64_t count);
char *format_thousandths(uint64_t thousandths);

/* To two or three digits, as `ls -h` has it. */
char *format_rough_size(uint64_t bytes);

/* A time since 1970, to the second, as RFC 3339 has it for UTC. */
char *format_instant(usec_t instant);
