/* Allocation and scope-exit cleanup.
 *
 * The x* functions never return NULL: out of memory, the tool ends with 125.
 * Input of unknown size must therefore be capped before it is stored. */
#pragma once

#include <stddef.h>
#include <stdio.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(string, first) __attribute__((format(printf, string, first)))

#define AUTO(function) __attribute__((cleanup(function)))
#define AUTO_FREE AUTO(free_pointer)

/* Frees *(void **)address. */
void free_pointer(void *address);

/* Returns *(void **)address and clears it, to move out of an AUTO_FREE. */
void *take_pointer(void *address);

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF(1, 2) __attribute__((returns_nonnull));

/* As open_memstream() and fclose(). */
FILE *xopen_memstream(char **text, size_t *size) __attribute__((returns_nonnull));
void xclose_memstream(FILE *stream);

/* Makes room for element number `count` of an array that only this function
 * has allocated, and zeroes that element. Returns the array. */
void *array_grow(void *items, size_t count, size_t size) __attribute__((returns_nonnull));
