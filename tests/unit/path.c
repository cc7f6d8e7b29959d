/* Paths as text. */
#include "base/path.h"
#include "tap.h"

static const struct {
    const char *folder, *path, *joined;
} joins[] = {
    {"/a", "b", "/a/b"},
    {"/a", "/b", "/b"},
    {"/", "b", "/b"},
    {"/", ".", "/"},
    {"/a/", "./b//c/./", "/a/b/c"},
    {"/a", "../b", "/a/../b"},
    {"/a", ".b/...", "/a/.b/..."},
    {"/a", "//", "/"},
    {".", "b", "b"},
    {".", ".", "."},
};

static const struct {
    const char *path, *folder, *rest;
} unders[] = {
    {"/a/b/c", "/a", "b/c"}, {"/a", "/a", ""},    {"/a", "/", "a"},
    {"/", "/", ""},          {"/ab", "/a", NULL}, {"/a", "/a/b", NULL},
};

static const struct {
    const char *path, *parent, *name;
} splits[] = {{"/a/b", "/a", "b"}, {"/a", "/", "a"}, {"/", "/", ""}};

int main(void)
{
    for (size_t i = 0; i < COUNT(joins); i++) {
        AUTO_FREE char *joined = path_join(joins[i].folder, joins[i].path);

        check_text(joined, joins[i].joined, "joins %s and %s", joins[i].folder, joins[i].path);
    }
    for (size_t i = 0; i < COUNT(unders); i++)
        check_text(path_under(unders[i].path, unders[i].folder), unders[i].rest, "%s under %s",
                   unders[i].path, unders[i].folder);
    for (size_t i = 0; i < COUNT(splits); i++) {
        AUTO_FREE char *parent = path_parent(splits[i].path);

        check_text(parent, splits[i].parent, "parent of %s", splits[i].path);
        check_text(path_name(splits[i].path), splits[i].name, "name of %s", splits[i].path);
    }
    return tap_done();
}
