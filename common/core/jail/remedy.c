#include "core/jail/remedy.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/strings.h"
#include "base/text.h"

#define PROFILE_FILE "sbx.apparmor"
#define CAPABILITY_FLAGS " --cap-add SETUID --cap-add SETGID --cap-add SETFCAP"

static bool setting_is(const char *name, const char *value)
{
    AUTO_FREE char *path = path_join("/proc/sys", name);
    AUTO_FREE char *text = read_file(AT_FDCWD, path, 64, NULL);

    return text && streq(text, value);
}

static bool apparmor_restricts(void)
{
    return setting_is("kernel/apparmor_restrict_unprivileged_userns", "1\n");
}

static bool in_container(void)
{
    return access("/.dockerenv", F_OK) == 0 || access("/run/.containerenv", F_OK) == 0;
}

/* As a container's command, this process would itself be PID 1. */
static bool in_sandbox(void)
{
    AUTO_FREE char *init = read_file(AT_FDCWD, "/proc/1/comm", 64, NULL);

    return getpid() != 1 && init && after_prefix(init, "sbx-") &&
           prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) > 0;
}

static bool in_selinux_container(void)
{
    AUTO_FREE char *label = read_file(AT_FDCWD, "/proc/self/attr/current", 4096, NULL);

    return label && strstr(label, ":container_t:");
}

/* Root needs these to map the sandbox's ids. */
static bool root_lacks_capabilities(void)
{
    static const cap_value_t needed[] = {CAP_SETUID, CAP_SETGID, CAP_SETFCAP};

    for (size_t i = 0; geteuid() == 0 && i < COUNT(needed); i++)
        if (cap_get_bound(needed[i]) == 0)
            return true;
    return false;
}

/* The shipped profile that is attached to this program, and its name. A build folder has
 * its own. */
static char *find_profile(const char **name)
{
    AUTO_FREE char *self = read_link(AT_FDCWD, "/proc/self/exe");
    AUTO_FREE char *folder = path_parent(self ?: "/");
    AUTO_FREE char *beside = path_join(folder, PROFILE_FILE);
    bool built = access(beside, F_OK) == 0;

    *name = built ? "sbx-build" : "sbx";
    return text_quote(built ? beside : PKGDATADIR "/" PROFILE_FILE);
}

static int suggest_profile(struct error *error)
{
    const char *name;
    AUTO_FREE char *file = find_profile(&name);

    return error_remedy(error,
                        "AppArmor restricts user namespaces here; to allow them to sbx, run: "
                        "sudo cp %s /etc/apparmor.d/%s && "
                        "sudo apparmor_parser -r /etc/apparmor.d/%s",
                        file, name, name);
}

/* Names every flag at once, as each obstacle hides the next. Docker and Podman spell them
 * alike. A host that restricts user namespaces does so for an unconfined container too. */
static int suggest_container_flags(struct error *error, const char *lead)
{
    const char *profile = "unconfined";
    AUTO_FREE char *file = apparmor_restricts() ? find_profile(&profile) : NULL;
    AUTO_FREE char *first =
        file ? xasprintf("copy %s to /etc/apparmor.d/%s on the host, load it there with "
                         "'apparmor_parser -r', and ",
                         file, profile)
             : NULL;

    return error_remedy(error,
                        "%s%sstart the container with: --security-opt seccomp=unconfined "
                        "--security-opt apparmor=%s --security-opt systempaths=unconfined%s%s",
                        lead, first ?: "", profile,
                        in_selinux_container() ? " --security-opt label=disable" : "",
                        root_lacks_capabilities() ? CAPABILITY_FLAGS : "");
}

static int suggest_quota(struct error *error)
{
    static const char *const kinds[] = {"user", "pid", "mnt", "net", "uts", "ipc", "cgroup"};
    AUTO_FREE char *settings = NULL;

    for (size_t i = 0; i < COUNT(kinds); i++) {
        AUTO_FREE char *name = xasprintf("user/max_%s_namespaces", kinds[i]);

        if (setting_is(name, "0\n")) {
            AUTO_FREE char *shorter = settings;

            settings = xasprintf("%s user.max_%s_namespaces=16384", shorter ?: "", kinds[i]);
        }
    }
    if (!settings)
        return error_remedy(error, "a limit on namespaces is reached: 32 deep, or one of those "
                                   "that 'sysctl user' shows, here or in an outer user namespace");
    return error_remedy(error, "their limit is 0; to raise it, run%s: sudo sysctl -w%s",
                        in_container() ? " on the host" : "", settings);
}

static int explain_denial(struct error *error)
{
    /* With --nested the filter lets this call through, and the descriptor is found to be bad. */
    if (in_sandbox() && setns(-1, 0) < 0 && errno == EPERM)
        return error_remedy(
            error, "a sandbox cannot be started inside another, unless that one has --nested");
    if (setting_is("kernel/unprivileged_userns_clone", "0\n")) {
        error_remedy(error,
                     "they are off for ordinary users; to turn them on, run%s: "
                     "sudo sysctl -w kernel.unprivileged_userns_clone=1",
                     in_container() ? " on the host" : "");
        return in_container() ? suggest_container_flags(error, "then ") : -1;
    }
    if (in_container())
        return suggest_container_flags(error, "this container forbids it; ");
    if (apparmor_restricts())
        return suggest_profile(error);
    if (prctl(PR_GET_SECCOMP) > 0)
        return suggest_container_flags(error, "a seccomp filter around sbx forbids it; in a "
                                              "systemd unit unset RestrictNamespaces and "
                                              "SystemCallFilter, or else ");
    return error_remedy(error, "a chroot, a security module or missing capabilities forbid it; "
                               "see 'Host requirements' in sbx(7)");
}

int remedy_namespaces(struct error *error)
{
    switch (error->number) {
    case ENOSPC:
        return suggest_quota(error);
    case EINVAL:
        return error_remedy(error, "the kernel needs CONFIG_USER_NS, CONFIG_PID_NS, "
                                   "CONFIG_NET_NS, CONFIG_UTS_NS and CONFIG_IPC_NS");
    case EPERM:
    case EACCES:
    case ENOSYS:
        return explain_denial(error);
    default:
        return -1;
    }
}

int remedy_masked_proc(struct error *error)
{
    return suggest_container_flags(error, in_container()
                                              ? "parts of the container's /proc are masked; "
                                              : "parts of the outer /proc are masked; in a systemd "
                                                "unit unset ProtectKernelTunables, "
                                                "ProtectKernelLogs and ProtectHostname, or else ");
}
