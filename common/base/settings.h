/* Reading other tools' small settings files, for hints of where to look. A sandbox may
 * have written them. */
#pragma once

#include "base/strings.h"

/* The values of the lines `KEY = VALUE` in a small regular file. */
struct strings settings_read(const char *path, const char *key);

/* The text of a small regular file, or NULL. */
char *settings_text(const char *path);

/* The first line of a small regular file, or NULL. */
char *settings_first_line(const char *path);
