/* A layer, as tar.c makes it, applied over a lower one. */
#include "cmd/image/layer.h"
#include "../fuzz.h"

static void ignore_progress(const char *task, const char *hex, uint64_t done, uint64_t total)
{
    (void)task, (void)hex, (void)done, (void)total;
}

static void run(const char *data, size_t size)
{
    const struct ingest ingest = {.choices.progress = ignore_progress};
    AUTO_CLOSE int root = tree_make();
    AUTO_CLOSE int fd = tar_of_input(data, size);
    struct unpacking unpacking = {&ingest, root, .has_owners = true, .has_lower = true,
                                  .limit = 2 << 20};
    struct digest_text digest;
    struct error error;

    if (layer_apply(&unpacking, &(struct descriptor){0}, fd, &digest, &error) == 0)
        require(unpacking.size <= unpacking.used && unpacking.used <= unpacking.limit);
    tree_check();
}

const struct target layer_target = {.name = "layer", .run = run};
