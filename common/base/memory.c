#include "base/memory.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

static void *checked(void *memory)
{
    if (!memory) {
        dprintf(STDERR_FILENO, "%s: out of memory\n", program_invocation_short_name);
        _exit(STATUS_FAILED);
    }
    return memory;
}

void free_pointer(void *address)
{
    free(*(void **)address);
}

void *take_pointer(void *address)
{
    void *value = *(void **)address;

    *(void **)address = NULL;
    return value;
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ?: 1, size ?: 1));
}

void *xrealloc(void *old, size_t count, size_t size)
{
    return checked(reallocarray(old, count ?: 1, size ?: 1));
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
    return checked(strndup(text, length));
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    return checked(text);
}

FILE *xopen_memstream(char **text, size_t *size)
{
    return checked(open_memstream(text, size));
}

void xclose_memstream(FILE *stream)
{
    if (ferror(stream) || fclose(stream) != 0)
        checked(NULL);
}

void *array_grow(void *items, size_t count, size_t size)
{
    /* Doubling at each power of two spares every array a capacity field. */
    if ((count & (count - 1)) == 0)
        items = xrealloc(items, count ? 2 * count : 1, size);
    memset((char *)items + count * size, 0, size);
    return items;
}
