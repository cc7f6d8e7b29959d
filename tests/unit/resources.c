/* What an update of some limits writes to a cgroup v2. A plain folder stands in for that. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "cmd/oci/resources.h"
#include "tap.h"

static char *folder;

/* A write does not shorten a plain file, so `before` must be no longer than `wanted`. */
static void check_update(const char *text, const char *file, const char *before, const char *wanted,
                         const char *name)
{
    static char none[] = "";
    static struct resources resources;
    struct hierarchy unified = {none, {folder, folder, true}};
    const struct groups groups = {.all = {&unified, 1}};
    struct error error;
    AUTO_FREE char *path = path_join(folder, file);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    AUTO(json_free) struct json *object = json_parse(text, strlen(text), &error);

    if (!object || write_all(fd, before, strlen(before)) < 0)
        abort();
    bool works = resources_read(&resources, object, &error) == 0 &&
                 resources_apply(&resources, &groups, &error) == 0;
    AUTO_FREE char *after = read_control(folder, file);

    check_text(works ? after : error.text, wanted, "%s", name);
    unlink(path);
}

int main(void)
{
    folder = xasprintf("%s/resources.XXXXXX", getenv("TMPDIR") ?: "/tmp");
    if (!mkdtemp(folder))
        abort();
    check_update("{\"cpu\": {\"period\": 200000}}", "cpu.max", "50000 10000\n", "50000 200000",
                 "a period alone keeps the quota");
    check_update("{\"cpu\": {\"period\": 200000}}", "cpu.max", "max 10000\n", "max 200000",
                 "or that there is none");
    check_update("{\"cpu\": {\"quota\": 70000}}", "cpu.max", "", "70000",
                 "a quota alone is written alone, so the kernel keeps the period");
    check_update("{\"cpu\": {\"quota\": -1, \"period\": 200000}}", "cpu.max", "5000 1000\n",
                 "max 200000", "a quota of -1 lifts it");
    check_update("{\"cpu\": {\"burst\": 0}}", "cpu.max.burst", "9", "0", "a burst can be reset");
    check_update("{\"cpu\": {\"idle\": 0}}", "cpu.idle", "1", "0", "and so can idle");
    check_update("{\"cpu\": {\"burst\": 0, \"idle\": 0, \"cpus\": \"\"}}", "cpu.max", "5000 1000",
                 "5000 1000", "those need no file to be 0, and an empty list of CPUs is none");
    rmdir(folder);
    return tap_done();
}
