/* A body in which a secret may be echoed. The first byte says how it is cut into pieces. */
#include <sys/param.h>

#include "../../../cmd/libexec/gateway/secrets.h"
#include "../fuzz.h"

static void run(const char *data, size_t size)
{
    static const struct secret secret = {.placeholder = "PLACEHOLD", .value = "ab/ab/ab\""};
    AUTO(replacements_free) struct replacements echoes = {0};
    AUTO_FREE char *body = memcpy(xcalloc(size + 1, 1), data, size);
    const size_t step = 1 + (unsigned char)*data % 16;
    size_t settled = 0;

    replacements_add_secret(&echoes, &secret);
    for (size_t end = 0; end < size;) {
        end = MIN(end + step, size);
        settled += replacements_apply(&echoes, body + settled, end - settled, end == size);
        require(end - settled < echoes.items[0].length);
    }
    require(settled == size);
    for (size_t i = 0; i < echoes.count; i++)
        require(!memmem(body, size, echoes.items[i].from, echoes.items[i].length));
}

const struct target echoes_target = {.name = "echoes", .run = run};
