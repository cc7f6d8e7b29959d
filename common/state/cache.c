#include "state/cache.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

char *user_folder_path(const char *variable, const char *xdg_variable, const char *in_home)
{
    const char *chosen = getenv(variable), *base = getenv(xdg_variable), *home = getenv("HOME");

    if (chosen && *chosen) {
        AUTO_FREE char *cwd = getcwd(NULL, 0);

        return path_join(cwd ?: "/", chosen);
    }
    if (base && *base == '/')
        return path_join(base, "sbx");
    AUTO_FREE char *rest = xasprintf("%s/sbx", in_home);

    return home && *home == '/' ? path_join(home, rest) : NULL;
}

char *cache_path(void)
{
    return user_folder_path("SBX_CACHE_DIR", "XDG_CACHE_HOME", ".cache");
}

/* Under sudo `top` may belong to another user. Leave the usual name to that user. */
static char *own_folder(const char *top, const struct stat *status, const char *kind)
{
    return status->st_uid == geteuid() ? path_join(top, kind)
                                       : xasprintf("%s/%s-%u", top, kind, geteuid());
}

/* Checks the owner, since another user's entry would be run as part of our sandbox. */
int user_folder_open(const char *top, const char *kind, char **path, struct error *error)
{
    struct stat status;

    if (stat(top, &status) < 0 && (user_folder_make(top) < 0 || stat(top, &status) < 0))
        return fail_errno(error, "cannot make '%s'", top);
    AUTO_FREE char *spelled = own_folder(top, &status, kind);

    if (mkdir(spelled, 0700) == 0)
        chmod(spelled, 0700);
    *path = realpath(spelled, NULL);
    AUTO_CLOSE int folder = *path ? open(*path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

    if (folder < 0 || fstat(folder, &status) < 0)
        return fail_errno(error, "cannot open '%s'", spelled);
    if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)))
        return fail(error, "'%s' can be written by another user", spelled);
    return take_fd(&folder);
}

int cache_open(const char *kind, char **path, struct error *error)
{
    AUTO_FREE char *cache = cache_path();

    if (!cache)
        return fail(error, "there is no cache folder: set HOME or SBX_CACHE_DIR");
    return user_folder_open(cache, kind, path, error);
}

char *user_folder_find(const char *top, const char *kind)
{
    struct stat status;

    return top && stat(top, &status) == 0 ? own_folder(top, &status, kind) : NULL;
}

char *cache_find(const char *kind)
{
    AUTO_FREE char *cache = cache_path();

    return user_folder_find(cache, kind);
}
