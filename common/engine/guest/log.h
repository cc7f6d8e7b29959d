/* The last of what was written to a descriptor. It is hostile. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { LOG_SIZE = 4096 };

struct log {
    int fd; /* does not block; -1 after its end */
    char text[LOG_SIZE + 1];
    size_t length;
};

/* Returns whether something came. */
bool log_read(struct log *log);

/* What follows `mark` on a whole line, or NULL. */
const char *log_find(const struct log *log, const char *mark);

const char *log_last_line(const struct log *log);

/* The length of the line that starts at `text`, without trailing blanks. */
int line_length(const char *text);
