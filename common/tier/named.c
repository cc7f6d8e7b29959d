#include "tier/named.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

#include "policy/types.h"
#include "state/cache.h"

/* NULL if the caller has no home. */
static char *path_of_name(const char *name)
{
    AUTO_FREE char *folder = user_folder_path("", "XDG_CONFIG_HOME", ".config");

    return folder ? xasprintf("%s/%s.json", folder, name) : NULL;
}

static bool is_file(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

static bool is_json(const char *name)
{
    return strcasecmp(strrchr(name, '.') ?: "", ".json") == 0;
}

/* The current folder may be hostile. So a file there never stands in for a name, not even for one
 * that is mistyped, or that the user has only on another machine. */
static int refuse_name(const char *name, const char *path, struct error *error)
{
    if (path)
        fail(error, "there is no policy named '%s': %s: %s", name, path, strerror(ENOENT));
    else
        fail(error, "there is no policy named '%s', since HOME is not set", name);
    return is_file(name) ? error_remedy(error, "for the file in this folder, write ./%s", name)
                         : -1;
}

int policy_read_named(struct policy_file *file, const char *argument, enum tier *tier,
                      struct strings *notes, struct error *error)
{
    if (!*argument || strchr(argument, '/'))
        return policy_read(file, argument, tier, error);
    AUTO_FREE char *path = path_of_name(argument);

    /* Where the folder of policies cannot be searched, job.json is still the file here. */
    if (!path || path_is_missing(path) || (is_json(argument) && !is_file(path)))
        return strchr(argument, '.') ? policy_read(file, argument, tier, error)
                                     : refuse_name(argument, path, error);
    if (is_file(argument))
        strings_push(notes, xasprintf("--policy %s is '%s', not the file in this folder; for that, "
                                      "write ./%s",
                                      argument, path, argument));
    if (policy_read(file, path, tier, error) < 0)
        return -1;
    /* It serves every project, and "." must not grant the folder that holds the policies. */
    free(file->folder);
    file->folder = xstrdup(".");
    return 0;
}
