/* Usage: collect ARCHIVE UPPER LOWER [UPPER LOWER]...
 *
 * What a runner does after --cow, for folders that a test has laid out. Prints the changes. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "changes/collect.h"

static void found(enum change_op op, const char *path, void *context)
{
    fprintf(context, "%s %s\n", change_op_name(op), path);
}

static void omitted(size_t count, const char *path, const char *reason, void *context)
{
    fprintf(context, "omitted %zu, first %s: %s\n", count, path, reason);
}

int main(int argc, char **argv)
{
    static struct layer layers[4];
    struct collection collection = {layers, .found = found, .omitted = omitted, .context = stdout};
    struct error error;

    if (argc < 4 || argc % 2 || (size_t)argc > 2 + 2 * COUNT(layers))
        return 2;
    for (int i = 2; i < argc; i += 2)
        layers[collection.count++] =
            (struct layer){open(argv[i], O_PATH | O_CLOEXEC), open(argv[i + 1], O_PATH | O_CLOEXEC),
                           realpath(argv[i + 1], NULL)};
    collection.archive = open(argv[1], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    clock_gettime(CLOCK_REALTIME, &collection.began);
    if (changes_collect(&collection, &error) == 0)
        return 0;
    fprintf(stderr, "%s\n", error.text);
    return 1;
}
