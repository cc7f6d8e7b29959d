#include "jail/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/capability.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/strings.h"
#include "jail/subordinate.h"

enum {
    /* Above the ranges that useradd and systemd hand out, and below 2^31. */
    FIRST_SPARE = 0x70000000,
    SPARE_BLOCKS = 4000,
    NOBODY = 65534,
    INSIDE_FOR_ROOT = 1000, /* not 0, which tar and others take as licence to chown */
    INSIDE_STRANGER = 1,
};

/* Enough to install packages: to own and change the sandbox's files, and to switch ids. */
static const cap_value_t root_capabilities[] = {CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_FSETID,
                                                CAP_KILL,  CAP_SETGID,       CAP_SETUID};

static bool maps_range(const char *map, unsigned long first, unsigned long count)
{
    for (char *end; *map; map = end + strspn(end, "\n")) {
        unsigned long start = strtoul(map, &end, 10);

        if (end == map)
            break;
        strtoul(end, &end, 10);
        unsigned long length = strtoul(end, &end, 10);

        if (first >= start && first + count <= start + length)
            return true;
    }
    return false;
}

/* Uid 0 of a user namespace may be an ordinary user in disguise, with no other id. */
static int find_spare_ids(struct identity *identity, struct error *error)
{
    AUTO_FREE char *map = read_file(AT_FDCWD, "/proc/self/uid_map", 1 << 16, NULL);
    /* A block of its own spares a sandbox the per-user quotas that others have used. */
    uid_t block = FIRST_SPARE + (uid_t)(getpid() % SPARE_BLOCKS) * ID_BLOCK;
    struct stat status;

    if (!map || stat("/proc/sys", &status) < 0)
        return fail_errno(error, "cannot read the user namespace from /proc");
    if (maps_range(map, block, ID_BLOCK)) {
        identity->spare = block;
        identity->spare_count = ID_BLOCK;
    } else if (maps_range(map, NOBODY, 1)) {
        identity->spare = NOBODY;
        identity->spare_count = 1;
    }
    identity->from_root = identity->spare_count || status.st_uid == 0;
    return 0;
}

int identity_choose(struct identity *identity, bool root_inside, struct error *error)
{
    const struct passwd *account = getpwuid(geteuid());

    *identity = (struct identity){.uid = geteuid(), .gid = getegid()};
    identity->host_uid = identity->uid;
    identity->host_gid = identity->gid;
    if (getuid() != identity->uid || getgid() != identity->gid)
        return fail(error, "the real and effective ids differ; sbx must not run setuid or setgid");
    if (identity->uid == 0 && find_spare_ids(identity, error) < 0)
        return -1;
    if (identity->spare_count)
        identity->host_uid = identity->host_gid = identity->spare;
    if (identity->from_root)
        identity->uid = identity->gid = INSIDE_FOR_ROOT;
    if (root_inside) {
        identity->uid = identity->gid = 0;
        identity->many_ids = true;
        for (size_t i = 0; i < COUNT(root_capabilities); i++)
            identity->capabilities |= UINT64_C(1) << root_capabilities[i];
    }
    const char *own_name = account && !identity->from_root ? account->pw_name : "sbx";

    identity->user = xstrdup(identity->uid == 0 ? "root" : own_name);
    identity->account_home = account ? xstrdup(account->pw_dir) : NULL;
    return 0;
}

void identity_free(struct identity *identity)
{
    free(identity->user);
    free(identity->account_home);
}

int identity_choose_groups(const struct identity *identity, struct error *error)
{
    if (identity->device_group && setgroups(1, &identity->device_group) < 0)
        return fail_errno(error, "cannot join group %u", identity->device_group);
    return 0;
}

/* The program's id, and from 1 upwards the spare ones that it or init needs. */
static int write_map(const struct identity *identity, int process, const char *file,
                     unsigned inside, unsigned host)
{
    if (identity->many_ids)
        return write_file(process, file, "0 %u 1\n1 %u %u\n", host, identity->spare + 1,
                          ID_BLOCK - 1);
    if (identity_keeps_root(identity) && identity->spare_count)
        return write_file(process, file, "%u %u 1\n%u %u 1\n", inside, host, INSIDE_STRANGER,
                          identity->spare);
    return write_file(process, file, "%u %u 1\n", inside, host);
}

int identity_map(struct identity *identity, pid_t child, struct error *error)
{
    AUTO_FREE char *path = xasprintf("/proc/%d", child);
    AUTO_CLOSE int process = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (process < 0)
        return fail_errno(error, "cannot open '%s'", path);
    if (identity->many_ids && !identity->from_root) {
        int mapped = subordinate_map(child, error);

        if (mapped != 0)
            return mapped < 0 ? -1 : 0;
    }
    identity->many_ids = identity->many_ids && identity->spare_count == ID_BLOCK;
    if ((!identity->spare_count && write_file(process, "setgroups", "deny") < 0) ||
        write_map(identity, process, "uid_map", identity->uid, identity->host_uid) < 0 ||
        write_map(identity, process, "gid_map", identity->gid, identity->host_gid) < 0)
        return fail_errno(error, "cannot map ids into the user namespace");
    return 0;
}

/* Makes every permitted capability effective, but for those in `except`. */
static int raise_capabilities(const cap_value_t *except, int count)
{
    cap_t set = cap_get_proc();
    int result = set ? cap_fill(set, CAP_EFFECTIVE, CAP_PERMITTED) : -1;

    if (result == 0 && count)
        result = cap_set_flag(set, CAP_EFFECTIVE, count, except, CAP_CLEAR);
    if (result == 0)
        result = cap_set_proc(set);
    cap_free(set);
    return result;
}

int identity_assume(const struct identity *identity, struct error *error)
{
    /* An ordinary user may not shed groups, since a group can also take rights away. */
    if (identity->spare_count && !identity->device_group && setgroups(0, NULL) < 0 &&
        getgroups(0, NULL) != 0)
        return fail_errno(error, "cannot leave root's groups");
    if (setresgid(identity->gid, identity->gid, identity->gid) < 0 ||
        setresuid(identity->uid, identity->uid, identity->uid) < 0)
        return fail_errno(error, "cannot take the sandbox's user id");
    return 0;
}

int identity_act_as_stranger(const struct identity *identity)
{
    static const cap_value_t over_files[] = {CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH, CAP_FOWNER};

    errno = EPERM;
    if (!identity->spare_count || setegid(INSIDE_STRANGER) < 0 || seteuid(INSIDE_STRANGER) < 0)
        return -1;
    return raise_capabilities(over_files, COUNT(over_files));
}

int identity_act_as_self(const struct identity *identity)
{
    if (seteuid(identity->uid) < 0 || setegid(identity->gid) < 0)
        return -1;
    return raise_capabilities(NULL, 0);
}
