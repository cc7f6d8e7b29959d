#include "engine/guest/log.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

bool log_read(struct log *log)
{
    if (log->length == LOG_SIZE) {
        log->length = LOG_SIZE / 2;
        memmove(log->text, log->text + LOG_SIZE / 2, log->length + 1);
    }
    ssize_t got = read(log->fd, log->text + log->length, LOG_SIZE - log->length);

    if (got == 0 || (got < 0 && errno != EAGAIN))
        close_fd(&log->fd);
    for (ssize_t i = 0; i < got; i++, log->length++)
        if (!log->text[log->length] || log->text[log->length] == '\r')
            log->text[log->length] = ' ';
    log->text[log->length] = '\0';
    return got > 0;
}

int line_length(const char *text)
{
    size_t length = strcspn(text, "\n");

    while (length && text[length - 1] == ' ')
        length--;
    return (int)length;
}

const char *log_find(const struct log *log, const char *prefix)
{
    const char *found = strstr(log->text, prefix);

    return found && strchr(found, '\n') ? found + strlen(prefix) : NULL;
}

const char *log_last_line(const struct log *log)
{
    size_t end = log->length;

    while (end && strchr(" \n", log->text[end - 1]))
        end--;
    const char *newline = memrchr(log->text, '\n', end);

    return newline ? newline + 1 : log->text;
}
