#include "engine/js/deno.h"

#include <stdlib.h>
#include <unistd.h>

#include "engine/populate.h"

static const char *const options[] = {
    "--no-prompt", "--no-config",   "--no-lock",       "--no-remote",
    "--no-npm",    "--cached-only", "--no-code-cache", "--node-modules-dir=none",
};

/* No cache outlives the run, so filling one would only cost time. */
static const char *const settings[] = {
    ("DENO_DIR=" JAIL_CACHE), "DENO_DISABLE_NODE_SHIM=1", "DENO_EMIT_CACHE_MODE=disable",
    "DENO_NO_PACKAGE_JSON=1", "DENO_NO_UPDATE_CHECK=1",
};

/* These variables configure Deno or its loader, and some would let native code bypass Deno. */
static const char *const reserved[] = {
    "DENO_", "LD_", "NODE_OPTIONS=", "NODE_CHANNEL_FD=", "GCONV_PATH=", "GLIBC_TUNABLES=",
};

char *deno_find(struct error *error)
{
    static const struct engine_program deno = {"Deno", "deno", "SBX_DENO",
                                               "run ./setup --js in sbx's source"};

    return find_engine_program(&deno, "js", error);
}

void deno_start_line(struct strings *line)
{
    strings_add(line, "deno");
    strings_add(line, "run");
    for (size_t i = 0; i < COUNT(options); i++)
        strings_add(line, options[i]);
}

static bool is_reserved(const char *entry)
{
    for (size_t i = 0; i < COUNT(reserved); i++)
        if (after_prefix(entry, reserved[i]))
            return true;
    return false;
}

/* By default Deno colours its errors even if they do not go to a terminal. */
static bool wants_colour(void)
{
    return isatty(STDERR_FILENO) && !*(getenv("NO_COLOR") ?: "");
}

int deno_set_environment(struct strings *environment, struct error *error)
{
    for (size_t i = 0; i < environment->count; i++) {
        const char *entry = environment->items[i];

        if (is_reserved(entry))
            return fail(error, "cannot set %.*s: it would change Deno itself; use another name",
                        (int)strcspn(entry, "="), entry);
    }
    for (size_t i = 0; i < COUNT(settings); i++)
        strings_add(environment, settings[i]);
    if (!wants_colour() && !strings_lookup(environment, "NO_COLOR"))
        strings_add(environment, "NO_COLOR=1");
    return 0;
}
