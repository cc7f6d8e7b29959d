#include "core/jail/labels.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

int labels_request_apparmor(const char *setting, const char *profile, int proc, struct error *error)
{
    AUTO_FREE char *enabled =
        read_file(AT_FDCWD, "/sys/module/apparmor/parameters/enabled", 16, NULL);

    if (!enabled || *enabled != 'Y')
        return fail(error, "cannot apply %s: AppArmor is not enabled in this kernel", setting);
    if (write_file(proc, "self/attr/apparmor/exec", "exec %s", profile) == 0)
        return 0;
    if (errno == ENOENT)
        return fail(error,
                    "the AppArmor profile '%s' is not loaded; load it with: "
                    "sudo apparmor_parser -r FILE",
                    profile);
    return fail_errno(error, "cannot change to the AppArmor profile '%s'", profile);
}

int labels_request_selinux(const char *setting, const char *label, int proc, struct error *error)
{
    AUTO_FREE char *current = read_file(proc, "self/attr/current", 4096, NULL);

    /* attr/exec belongs to whichever module is active, and without a policy takes any label. */
    if (access("/sys/fs/selinux/enforce", F_OK) < 0 || !current || !strchr(current, ':'))
        return fail(error, "cannot apply %s: SELinux is not enabled, or has no policy", setting);
    /* The kernel takes a leading newline as a request for no label. */
    errno = EINVAL;
    if (*label != '\n' && write_file(proc, "self/attr/exec", "%s", label) == 0)
        return 0;
    if (errno == EINVAL)
        return fail(error,
                    "the SELinux label '%s' is not valid in the loaded policy; it has the form "
                    "USER:ROLE:TYPE[:LEVEL]",
                    label);
    return fail_errno(error, "cannot change to the SELinux label '%s'", label);
}
