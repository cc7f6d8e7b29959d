#include <stdarg.h>

#include "cmd/server/broker.h"

int refuse_call(struct error *error, enum refusal kind, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error->text, sizeof(error->text), format, arguments);
    va_end(arguments);
    error->status = STATUS_FAILED;
    error->number = kind;
    return -1;
}
