/* Usage: replay TARGET FOLDER FILE...
 * Tries each file, confined to FOLDER. With no operands, lists the targets. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "fuzz.h"

enum { LARGEST_INPUT = 1 << 20 };

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 1 && target_at(i); i++)
        puts(target_at(i)->name);
    if (argc == 1)
        return EXIT_SUCCESS;
    if (argc < 4)
        errx(EXIT_FAILURE, "give a target, a folder and files");
    AUTO(strings_free) struct strings paths = {0};

    /* The current folder is about to change. */
    for (char **file = argv + 3; *file; file++)
        strings_push(&paths, realpath(*file, NULL) ?: xstrdup(*file));
    const struct target *target = target_start(argv[1], argv[2]);

    for (size_t i = 0; i < paths.count; i++) {
        size_t size;
        AUTO_FREE char *data = read_file(AT_FDCWD, paths.items[i], LARGEST_INPUT, &size);

        if (!data)
            err(EXIT_FAILURE, "%s", paths.items[i]);
        fprintf(stderr, "%s\n", paths.items[i]);
        target_try(target, data, size);
    }
    return EXIT_SUCCESS;
}
