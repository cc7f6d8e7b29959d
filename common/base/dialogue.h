/* Asking another program one question. It may take its time, and talk to the user on stderr. */
#pragma once

#include "base/error.h"

/* Looks for the program on PATH. With no `question`, its input is ours. Returns its exit status,
 * as a shell gives it, and its output, which may be `limit` bytes long and is hostile. */
int dialogue_run(const char *const *arguments, const char *question, size_t limit, char **answer,
                 struct error *error);
