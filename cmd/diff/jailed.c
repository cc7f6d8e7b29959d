#include "cmd/diff/jailed.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/install.h"
#include "base/path.h"
#include "policy/types.h"

/* Skips relative folders on PATH, which a sandbox may have written to. */
static char *find_program(const char *name)
{
    AUTO(strings_free) struct strings folders = strings_split(getenv("PATH") ?: "/usr/bin", ':');

    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *path = path_join(folders.items[i], name);

        if (*path == '/' && access(path, X_OK) == 0)
            return take_pointer(&path);
    }
    errno = ENOENT;
    return NULL;
}

static void add_grant(struct strings *words, const char *path)
{
    AUTO_FREE char *escaped = path_escape(path);

    strings_push(words, xasprintf("--ro=%s", escaped));
}

int jailed_command(struct strings *words, const char *program, const char *folder, const char *also,
                   struct error *error)
{
    /* Skip the search for secrets: `folder` has none, and output goes only to the caller. */
    static const char *const options[] = {"--no-config", "--no-cwd", "--no-toolchains",
                                          "--show-secrets", "--env=LC_ALL=C"};
    AUTO_FREE char *path = find_program(program);

    if (!path)
        return fail_errno(error, "cannot run %s", program);
    strings_push(words, beside_this_tool("sbx-run"));
    for (size_t i = 0; i < COUNT(options); i++)
        strings_add(words, options[i]);
    add_grant(words, path);
    add_grant(words, folder);
    if (also)
        add_grant(words, also);
    strings_push(words, xasprintf("--chdir=%s", folder));
    strings_add(words, path);
    return 0;
}
