#include "jail/remedy.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/strings.h"
#include "base/text.h"

#define PROFILE "sbx.apparmor"

static bool setting_is(const char *name, const char *value)
{
    AUTO_FREE char *path = path_join("/proc/sys", name);
    AUTO_FREE char *text = read_file(AT_FDCWD, path, 64, NULL);

    return text && streq(text, value);
}

/* A build folder has a profile of its own, for the tools in it. */
static int name_profile(struct error *error)
{
    AUTO_FREE char *self = read_link(AT_FDCWD, "/proc/self/exe");
    AUTO_FREE char *folder = path_parent(self ?: "/");
    AUTO_FREE char *beside = path_join(folder, PROFILE);
    bool built = access(beside, F_OK) == 0;
    AUTO_FREE char *profile = text_quote(built ? beside : PKGDATADIR "/" PROFILE);
    const char *target = built ? "/etc/apparmor.d/sbx-build" : "/etc/apparmor.d/sbx";

    return error_remedy(error,
                        "AppArmor restricts user namespaces here; allow them to sbx with: "
                        "sudo cp %s %s && sudo apparmor_parser -r %s",
                        profile, target, target);
}

static bool in_container(void)
{
    return access("/.dockerenv", F_OK) == 0 || access("/run/.containerenv", F_OK) == 0;
}

int remedy_namespaces(struct error *error)
{
    AUTO_FREE char *init = read_file(AT_FDCWD, "/proc/1/comm", 64, NULL);

    if (error->number == ENOSPC || error->number == EINVAL)
        return error_remedy(error, "the kernel has none to give; raise the limit that "
                                   "'sysctl user' shows too low, as in: "
                                   "sudo sysctl -w user.max_user_namespaces=16384");
    if (error->number != EPERM && error->number != EACCES && error->number != ENOSYS)
        return -1;
    if (init && after_prefix(init, "sbx-"))
        return error_remedy(error, "a sandbox cannot be started inside another");
    if (in_container())
        return error_remedy(error, "this container forbids it; start it with: docker run "
                                   "--security-opt seccomp=unconfined "
                                   "--security-opt apparmor=unconfined "
                                   "--security-opt systempaths=unconfined");
    if (setting_is("kernel/unprivileged_userns_clone", "0\n"))
        return error_remedy(error, "they are off for ordinary users; turn them on with: "
                                   "sudo sysctl -w kernel.unprivileged_userns_clone=1");
    if (setting_is("kernel/apparmor_restrict_unprivileged_userns", "1\n"))
        return name_profile(error);
    if (prctl(PR_GET_SECCOMP) > 0)
        return error_remedy(error, "a seccomp filter around sbx forbids it; in Docker use "
                                   "--security-opt seccomp=unconfined, and in a systemd unit "
                                   "RestrictNamespaces=no");
    return error_remedy(error, "a chroot, a security module or missing capabilities forbid it; "
                               "see 'Host requirements' in sbx(7)");
}
