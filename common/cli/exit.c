#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/message.h"
#include "cli/tool.h"

void cli_misuse(const struct tool *tool, const char *format, ...)
{
    struct error error;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error.text, sizeof(error.text), format, arguments);
    va_end(arguments);
    say("%s (see '%s --help')", error.text, tool->name);
    exit(tool->failure_status);
}

/* Polls the descriptor, since stdio does not keep the errno of an earlier write. */
static bool reader_has_gone(void)
{
    struct pollfd output = {.fd = STDOUT_FILENO};

    return poll(&output, 1, 0) > 0 && (output.revents & (POLLERR | POLLHUP));
}

void cli_exit(const struct tool *tool, int status)
{
    int cause = fflush(stdout) == 0 ? 0 : errno;

    if (!ferror(stdout))
        exit(status);
    if (cause != EPIPE && !reader_has_gone())
        say("cannot write to standard output%s%s", cause ? ": " : "", cause ? strerror(cause) : "");
    exit(tool->failure_status);
}
