/* A file that the caller names as a bundle of CAs. */
#include "toolchain/certificates.h"

#include "../fuzz.h"

static char *copy_of(const char *text)
{
    char *copy;
    size_t length;
    FILE *out = xopen_memstream(&copy, &length);

    certificates_copy(text, out);
    xclose_memstream(out);
    return copy;
}

static void run(const char *data, size_t size)
{
    AUTO_FREE char *once = copy_of(data), *twice = copy_of(once);
    AUTO_FREE char *store = certificates_for_java(once, NULL, &size);

    store = certificates_for_java(once, store, &size);
    require(is_java_store(store, size));
    require(streq(once, twice) && !strstr(once, "KEY-----"));
}

const struct target certificates_target = {.name = "certificates", .run = run};
