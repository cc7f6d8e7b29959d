#include "engine/gvisor/runsc.h"

#include "engine/furnish.h"
#include "engine/gvisor/places.h"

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

struct strings runsc_command(const char *id, bool host_network, const char *platform)
{
    struct strings line = {0};

    strings_add(&line, JAIL_RUNSC);
    for (size_t i = 0; i < COUNT(options); i++)
        strings_add(&line, options[i]);
    strings_add(&line, host_network ? "--network=host" : "--network=none");
    if (platform)
        strings_push(&line, xasprintf("--platform=%s", platform));
    strings_add(&line, "run");
    strings_add(&line, "--bundle=" JAIL_BUNDLE);
    strings_add(&line, id);
    return line;
}
