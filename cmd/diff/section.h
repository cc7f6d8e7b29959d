/* The part of a patch, in git's format, that covers one path. */
#pragma once

#include <stdio.h>

#include "changes/file-info.h"
#include "cmd/diff/hunks.h"

#define BOLD "\033[1m"
#define RED "\033[31m"
#define GREEN "\033[32m"
#define CYAN "\033[36m"
#define PLAIN "\033[m"

struct patch_output {
    FILE *file;
    bool terminal; /* escape the content, and only name binary files */
    bool colour;
};

struct section {
    const char *path;
    unsigned old_mode, new_mode; /* by git_mode() */
    uint64_t old_size, new_size;
    const char *old_path; /* if the file is renamed; or NULL */
    unsigned similarity;
};

/* 0100644, 0100755 or 0120000; or 0 for what git does not track. */
unsigned git_mode(const struct file_info *info);

bool pair_differs(const struct pair *pair);
bool pair_is_binary(const struct pair *pair);
size_t text_count_lines(const struct text *text);

/* Whether section_write() will want the pair's hunks. */
bool section_needs_hunks(const struct section *section, const struct pair *pair);

/* The texts are a file's content or a link's target, and are both left out if they are the same.
 * Writes nothing if git would see no difference. */
void section_write(const struct section *section, const struct pair *pair,
                   const struct patch_output *output);
