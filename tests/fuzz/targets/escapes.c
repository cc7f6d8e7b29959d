/* Output on its way to a terminal. */
#include "../fuzz.h"
#include "base/escape-filter.h"

static char *filtered(const char *data, size_t *size)
{
    struct escape_filter filter = {0};
    char *out = xcalloc(ESCAPE_FILTER_ROOM(*size), 1);

    *size = escape_filter_apply(&filter, data, *size, out);
    return out;
}

static void run(const char *data, size_t size)
{
    static const char *const never[] = {"\033]52",  "\033_",    "\033[21t", "\302\233",
                                        "\302\235", "\033\033", "\005"};
    AUTO_FREE char *out = filtered(data, &size);

    for (size_t i = 0; i < COUNT(never); i++)
        require(!memmem(out, size, never[i], strlen(never[i])));
}

const struct target escapes_target = {.name = "escapes", .run = run};
