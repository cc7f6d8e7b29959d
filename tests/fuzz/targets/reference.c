/* The names of images. */
#include "image/reference.h"
#include "../fuzz.h"

static void run(const char *data, size_t size)
{
    AUTO(reference_free) struct reference first = {0};
    AUTO(reference_free) struct reference second = {0};
    struct error error;

    (void)size;
    if (reference_parse(&first, data, &error) < 0)
        return;
    AUTO_FREE char *spelled = reference_format(&first);

    require(reference_parse(&second, spelled, &error) == 0 && first.pinned == second.pinned);
    require(streq(first.registry, second.registry) && streq(first.repository, second.repository) &&
            streq(first.version, second.version));
    /* These go into a URL as they are. */
    require(!strpbrk(first.registry, "/@?#%\\ ") && !strpbrk(first.version, "/@?#%\\ "));
    require(!strpbrk(first.repository, "@?#%\\ ") && !strstr(first.repository, ".."));
}

const struct target reference_target = {.name = "reference", .run = run};
