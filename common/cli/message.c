#include "cli/message.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

void say(const char *format, ...)
{
    va_list arguments;
    char text[4096];

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    AUTO_FREE char *escaped = text_escape(text);
    AUTO_FREE char *line = xasprintf("%s: %s\n", program_invocation_short_name, escaped);

    write_all(STDERR_FILENO, line, strlen(line));
}
