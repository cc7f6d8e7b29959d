/* What a sandbox sends to sbx-cp, made into a tree and into an archive. A script of tar.c is an
 * archive on its way in. libarchive leaks after archive_write_fail(), so leaks are not looked for.
 */
#include <unistd.h>

#include "../fuzz.h"
#include "copy/tar.h"

static void ignore_trouble(const struct error *trouble)
{
    (void)trouble;
}

static void receive(const char *data, size_t size)
{
    FILE *in = fmemopen((char *)data, size, "r");
    AUTO_CLOSE int archive = scratch_file("", 0);
    struct error error;

    require(in);
    close(tree_make());
    copy_unpack(in, TREE, *data == PIECE_FOLDER ? "d" : "out", true, &error);
    tree_check();
    rewind(in);
    tar_from_stream(in, archive, "d", &error);
    fclose(in);
}

static void run(const char *data, size_t size)
{
    if (*data != '#') {
        receive(data, size);
        return;
    }
    AUTO_CLOSE int archive = tar_of_input(data, size);
    AUTO_FREE char *stream = NULL;
    FILE *out = open_memstream(&stream, &size);
    struct error error;

    tar_to_stream(archive, out, ignore_trouble, &error);
    require(fclose(out) == 0);
    receive(stream, size);
}

const struct target copy_target = {.name = "copy", .run = run};
