#include "base/path.h"

#include "base/memory.h"
#include "base/strings.h"

char *path_join(const char *folder, const char *path)
{
    char *joined = xcalloc(strlen(folder) + strlen(path) + 3, 1);
    char *out = joined;

    stpcpy(*path == '/' ? joined : stpcpy(stpcpy(joined, folder), "/"), path);
    if (*out == '/')
        out++;
    const char *first = out;

    for (const char *in = out; *in;) {
        size_t length = strcspn(in, "/");

        if (length > 1 || (length == 1 && *in != '.')) {
            if (out > first)
                *out++ = '/';
            memmove(out, in, length);
            out += length;
        }
        in += length + (in[length] == '/');
    }
    if (out == joined)
        *out++ = '.';
    *out = '\0';
    return joined;
}

bool path_has_tilde(const char *path)
{
    return path[0] == '~' && (!path[1] || path[1] == '/');
}

char *path_expand_tilde(const char *path, const char *home)
{
    return path_has_tilde(path) ? xasprintf("%s%s", home && *home ? home : "/", path + 1)
                                : xstrdup(path);
}

const char *path_under(const char *path, const char *folder)
{
    const char *rest = after_prefix(path, folder);

    if (!rest || !*rest || streq(folder, "/"))
        return rest;
    return *rest == '/' ? rest + 1 : NULL;
}

char *path_parent(const char *path)
{
    size_t length = (size_t)(path_name(path) - path);

    return xstrndup(path, length > 1 ? length - 1 : length);
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

bool path_has_wildcard(const char *path)
{
    return strpbrk(path, "*?[");
}
