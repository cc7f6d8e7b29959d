/* What a sandbox sends to sbx-cp, made into a tree and into an archive. A tar archive, or a script
 * of tar.c, is on its way in. libarchive leaks after archive_write_fail(), so leaks are not looked
 * for. */
#include <unistd.h>

#include "../fuzz.h"
#include "cmd/cp/tar.h"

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
    static char stream[1 << 18]; /* a sparse file can be of any size */

    if (*data != '#' && !memmem(data, size, "ustar", strlen("ustar"))) {
        receive(data, size);
        return;
    }
    AUTO_CLOSE int archive = tar_of_input(data, size);
    FILE *out = fmemopen(stream, sizeof(stream), "w");
    struct error error;

    require(out && setvbuf(out, NULL, _IONBF, 0) == 0);
    tar_to_stream(archive, out, ignore_trouble, &error);
    size = (size_t)ftell(out);
    require(fclose(out) == 0);
    receive(stream, size);
}

const struct target copy_target = {.name = "copy", .run = run};
