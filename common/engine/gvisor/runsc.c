#include "engine/gvisor/runsc.h"

#include <unistd.h>

#include "base/file.h"
#include "base/subprocess.h"
#include "engine/gvisor/places.h"
#include "engine/populate.h"
#include "state/entry.h"

/* gVisor's versions are dates. This is that of build-aux/gvisor/build, which the tests run on. */
#define OLDEST_DATE "20261203"
#define REMEDY "run ./setup --gvisor in sbx's source, or install the package sbx-gvisor"

enum { DATE_LENGTH = sizeof(OLDEST_DATE) - 1 };

static const char *const options[] = {
    "--rootless",
    ("--root=" JAIL_STATE),
    "--platform=systrap",
    "--overlay2=none",
    /* The jail has a cgroup. */
    "--ignore-cgroups",
    /* For our link, and for the sockets that the jail lets through. */
    "--host-uds=open",
    "--host-fifo=open",
    /* With directfs gVisor's kernel acts on files itself, from a mount namespace without the jail's
     * mounts. There a mount point can be renamed or removed, and so a protected .git swapped. */
    "--directfs=false",
};

char *runsc_find(struct error *error)
{
    static const struct engine_program runsc = {"runsc", "runsc", "SBX_RUNSC", REMEDY};

    return find_engine_program(&runsc, "gvisor", error);
}

/* The date is in each form of the version: release-20261203.0, v0.0.0-20261203234649-79e94b173005,
 * and Debian's 0.0~20221219.0. */
static int ask_date(const char *path, char date[DATE_LENGTH], struct error *error)
{
    AUTO(capture_free) struct capture capture = {0};
    char *arguments[] = {(char *)path, (char *)"--version", NULL};

    if (subprocess_capture((struct subprocess){.arguments = arguments}, 1 << 20, 60 * SECOND,
                           &capture, error) < 0)
        return error_context(error, "cannot ask '%s' for its version", path);
    const char *text = capture.status == 0 ? after_prefix(capture.output, "runsc version ") : NULL;

    for (; text && *text && *text != '\n'; text++)
        if (strspn(text, "0123456789") >= DATE_LENGTH) {
            memcpy(date, text, DATE_LENGTH);
            return 0;
        }
    fail(error, "cannot tell how old '%s' is: its --version has no date", path);
    return error_remedy(error, REMEDY);
}

static void cache_date(struct cache_entry *entry, const char date[DATE_LENGTH])
{
    struct error ignored;

    if (entry_lock(entry, SECOND, &ignored) < 0)
        return;
    AUTO_CLOSE int file = entry_begin(entry);

    if (file >= 0 && write_all(file, date, DATE_LENGTH) == 0)
        entry_commit(entry, file);
    entry_unlock(entry);
}

static int find_date(const char *path, char date[DATE_LENGTH], struct error *error)
{
    static struct cache_entry entry;
    struct stat status = {0};
    struct error ignored;
    bool is_there = stat(path, &status) == 0;
    AUTO_FREE char *key =
        xasprintf("date-%ju-%ju-%jd.%09ld", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino,
                  (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    bool cacheable = is_there && entry_locate(&entry, "gvisor", key, NULL, &ignored) > 0;

    if (cacheable && entry_open(&entry) && pread(entry.fd, date, DATE_LENGTH, 0) == DATE_LENGTH)
        return 0;
    if (ask_date(path, date, error) < 0)
        return -1;
    if (cacheable)
        cache_date(&entry, date);
    return 0;
}

int runsc_check_version(const char *path, struct error *error)
{
    char date[DATE_LENGTH + 1] = "";

    if (find_date(path, date, error) < 0)
        return -1;
    if (strcmp(date, OLDEST_DATE) >= 0)
        return 0;
    fail(error, "'%s' is too old: it is gVisor %s, and sbx needs " OLDEST_DATE " or later", path,
         date);
    return error_remedy(error, REMEDY);
}

struct strings runsc_command(const struct runsc_request *request)
{
    struct strings line = {0};

    strings_add(&line, JAIL_RUNSC);
    for (size_t i = 0; i < COUNT(options); i++)
        strings_add(&line, options[i]);
    strings_add(&line, request->host_network ? "--network=host" : "--network=none");
    /* Its firewall is set through a raw socket. */
    if (request->has_firewall)
        strings_add(&line, "--net-raw");
    strings_add(&line, "run");
    strings_add(&line, "--bundle=" JAIL_BUNDLE);
    strings_add(&line, request->id);
    return line;
}
