/* The tail of what was written to a descriptor. The text is untrusted. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { LOG_SIZE = 4096 };

struct log {
    int fd; /* non-blocking; -1 after end of file */
    char text[LOG_SIZE + 1];
    size_t length;
};

/* Returns whether any bytes were read. */
bool log_read(struct log *log);

/* The text after `prefix`, if its line is complete; or NULL. */
const char *log_find(const struct log *log, const char *prefix);

const char *log_last_line(const struct log *log);

/* The length of the line that starts at `text`, without trailing blanks. */
int line_length(const char *text);
