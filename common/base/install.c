#include "base/install.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/path.h"

static char *tool_path;

void set_tool_path(const char *path)
{
    tool_path = realpath(path, NULL);
}

char *beside_this_tool(const char *name)
{
    AUTO_FREE char *self = tool_path ? NULL : read_link(AT_FDCWD, "/proc/self/exe");
    AUTO_FREE char *folder = path_parent(tool_path ?: self ?: "/");

    return path_join(folder, name);
}

char *own_file(const char *folder, const char *name)
{
    AUTO_FREE char *rest = xasprintf("%s/%s", folder, name), *built = beside_this_tool(rest);
    AUTO_FREE char *installed = path_join(PKGLIBEXECDIR, name);

    return realpath(built, NULL) ?: realpath(installed, NULL);
}
