#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

int library_load(const char *soname, const struct library_symbol *symbols, size_t count,
                 struct error *error)
{
    void *library = dlopen(soname, RTLD_NOW | RTLD_LOCAL);

    if (!library)
        return fail(error, "cannot load %s", dlerror());
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(library, symbols[i].name);

        if (!function)
            return fail(error, "%s is too old: it lacks %s", soname, symbols[i].name);
        memcpy(symbols[i].address, &function, sizeof(function));
    }
    return 0;
}
