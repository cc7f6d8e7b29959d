#include "state/cache.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/path.h"

char *cache_path(void)
{
    const char *chosen = getenv("SBX_CACHE_DIR");
    const char *caches = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");

    if (chosen && *chosen) {
        AUTO_FREE char *cwd = getcwd(NULL, 0);

        return path_join(cwd ?: "/", chosen);
    }
    if (caches && *caches == '/')
        return path_join(caches, "sbx");
    return home && *home == '/' ? path_join(home, ".cache/sbx") : NULL;
}
