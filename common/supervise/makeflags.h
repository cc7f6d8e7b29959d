/* MAKEFLAGS, in which make gives its options to the programs that it runs.
 *
 * Its words are parted by blanks, and a backslash quotes the next character. The first word may be
 * options of one letter, without a dash. After "--" come the variables of make's command line. */
#pragma once

#include "base/strings.h"

/* What the last --jobserver-auth says, unquoted: "R,W" or "fifo:PATH". NULL if there is none. */
char *makeflags_jobserver(const char *flags);

/* Only the options that say how to run: none that holds a variable, a path or a makefile's text. */
char *makeflags_harmless(const char *flags);

/* The same flags with another jobserver. With NULL there is none, and no -j either, so that a make
 * runs one job at a time, as it does when it cannot reach its jobserver. */
char *makeflags_with_jobserver(const char *flags, const char *jobserver);
