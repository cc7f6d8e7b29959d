#include "engine/gvisor/runsc.h"

#include <unistd.h>

#include "base/file.h"
#include "base/subprocess.h"
#include "engine/gvisor/places.h"
#include "engine/populate.h"
#include "state/entry.h"

/* With directfs gVisor's kernel acts on files itself, from a mount namespace without the jail's
 * mounts. There a mount point can be renamed or removed, and so a protected .git swapped. */
#define NO_DIRECTFS "--directfs=false"

/* These mean the same to every runsc since that of Debian 12. */
static const char *const options[] = {
    "--rootless",           "--ignore-cgroups", /* the jail has one */
    ("--root=" JAIL_STATE), "--overlay2=none",
    "--host-uds=open", /* for our link, and for the sockets that the jail lets through */
    "--host-fifo=open",
};

char *runsc_find(struct error *error)
{
    static const struct engine_program runsc = {"runsc", "runsc", "SBX_RUNSC",
                                                "install the package runsc"};

    return find_engine_program(&runsc, NULL, error);
}

/* Returns 1 if runsc knows --directfs, 0 if it does not, or -1 if that is unclear. */
static int try_directfs(const char *path)
{
    AUTO(capture_free) struct capture capture = {0};
    char *arguments[] = {(char *)path, (char *)NO_DIRECTFS, (char *)"--version", NULL};
    struct error ignored;
    int ran = subprocess_capture((struct subprocess){.arguments = arguments}, 1 << 20, 60 * SECOND,
                                 &capture, &ignored);

    if (ran == 0 && after_prefix(capture.errors, "flag provided but not defined: -directfs\n"))
        return 0;
    return ran == 0 && capture.status == 0 ? 1 : -1;
}

static void cache_answer(struct cache_entry *entry, bool has_it)
{
    struct error ignored;

    if (entry_lock(entry, SECOND, &ignored) < 0)
        return;
    AUTO_CLOSE int file = entry_begin(entry);

    if (file >= 0 && write_all(file, has_it ? "y" : "n", 1) == 0)
        entry_commit(entry, file);
    entry_unlock(entry);
}

bool runsc_has_directfs(const char *path)
{
    static struct cache_entry entry;
    struct stat status = {0};
    struct error ignored;
    bool is_there = stat(path, &status) == 0;
    AUTO_FREE char *key =
        xasprintf("directfs-%ju-%ju-%jd.%09ld", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino,
                  (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    bool cacheable = is_there && entry_locate(&entry, "gvisor", key, NULL, &ignored) > 0;
    char answer;

    if (cacheable && entry_open(&entry) && pread(entry.fd, &answer, 1, 0) == 1)
        return answer != 'n';
    int found = try_directfs(path);

    if (cacheable && found >= 0)
        cache_answer(&entry, found);
    return found != 0;
}

struct strings runsc_command(const struct runsc_request *request)
{
    struct strings line = {0};

    strings_add(&line, JAIL_RUNSC);
    for (size_t i = 0; i < COUNT(options); i++)
        strings_add(&line, options[i]);
    if (request->has_directfs)
        strings_add(&line, NO_DIRECTFS);
    strings_add(&line, request->host_network ? "--network=host" : "--network=none");
    /* Its firewall is set through a raw socket. */
    if (request->has_firewall)
        strings_add(&line, "--net-raw");
    if (request->platform)
        strings_push(&line, xasprintf("--platform=%s", request->platform));
    strings_add(&line, "run");
    strings_add(&line, "--bundle=" JAIL_BUNDLE);
    strings_add(&line, request->id);
    return line;
}
