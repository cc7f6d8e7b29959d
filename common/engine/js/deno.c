#include "engine/js/deno.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/furnish.h"

/* Not the caller's PATH, which may lead into a folder that an earlier sandbox wrote. */
static const char *const programs[] = {"/usr/bin/deno", "/usr/local/bin/deno"};

static const char *const options[] = {
    "--no-prompt", "--no-config",   "--no-lock",       "--no-remote",
    "--no-npm",    "--cached-only", "--no-code-cache", "--node-modules-dir=none",
};

/* No cache outlives the run, so filling one would only cost time. */
static const char *const settings[] = {
    ("DENO_DIR=" JAIL_CACHE), "DENO_DISABLE_NODE_SHIM=1", "DENO_EMIT_CACHE_MODE=disable",
    "DENO_NO_PACKAGE_JSON=1", "DENO_NO_UPDATE_CHECK=1",
};

/* These steer Deno or its loader, and some would let native code past Deno's permissions. */
static const char *const reserved[] = {
    "DENO_", "LD_", "NODE_OPTIONS=", "NODE_CHANNEL_FD=", "GCONV_PATH=", "GLIBC_TUNABLES=",
};

static char *find_chosen(const char *chosen, struct error *error)
{
    struct stat status;
    char *path = NULL;

    if (stat(chosen, &status) == 0 && S_ISDIR(status.st_mode))
        errno = EISDIR;
    else if (access(chosen, X_OK) == 0)
        path = realpath(chosen, NULL);
    if (!path)
        fail_errno(error, "cannot use Deno '%s', which SBX_DENO names", chosen);
    return path;
}

char *deno_find(struct error *error)
{
    const char *chosen = getenv("SBX_DENO");

    if (chosen && *chosen)
        return find_chosen(chosen, error);
    char *path = own_file("js", "deno");

    for (size_t i = 0; !path && i < COUNT(programs); i++)
        if (access(programs[i], X_OK) == 0)
            path = realpath(programs[i], NULL);
    if (!path) {
        fail(error, "cannot find Deno: none came with sbx, and there is no %s", programs[0]);
        error_remedy(error, "run ./setup --js in sbx's source, or set SBX_DENO to the program");
    }
    return path;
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

/* Left alone, Deno colours its errors wherever they go. */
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
