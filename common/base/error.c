#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void PRINTF(2, 0) append_list(struct error *error, const char *format, va_list arguments)
{
    int saved = errno;
    size_t used = strlen(error->text);

    vsnprintf(error->text + used, sizeof(error->text) - used, format, arguments);
    errno = saved;
}

static void PRINTF(2, 3) append(struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    append_list(error, format, arguments);
    va_end(arguments);
}

static void PRINTF(3, 0)
    replace(struct error *error, int number, const char *format, va_list arguments)
{
    /* Built in a copy, since an argument may be the old text. */
    struct error fresh = {.status = STATUS_FAILED, .number = number};

    append_list(&fresh, format, arguments);
    /* An overlong path must not push out the cause and the remedy that follow it. */
    if (strlen(fresh.text) > sizeof(fresh.text) / 2)
        memcpy(fresh.text + sizeof(fresh.text) / 2, "...", sizeof("..."));
    if (number)
        append(&fresh, ": %s", strerror(number));
    *error = fresh;
}

int fail(struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    replace(error, 0, format, arguments);
    va_end(arguments);
    return -1;
}

int fail_errno(struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    replace(error, errno, format, arguments);
    va_end(arguments);
    return -1;
}

int error_context(struct error *error, const char *format, ...)
{
    struct error inner = *error;
    va_list arguments;

    error->text[0] = '\0';
    va_start(arguments, format);
    append_list(error, format, arguments);
    va_end(arguments);
    append(error, ": %s", inner.text);
    return -1;
}

int error_remedy(struct error *error, const char *format, ...)
{
    va_list arguments;

    append(error, "; ");
    va_start(arguments, format);
    append_list(error, format, arguments);
    va_end(arguments);
    return -1;
}
