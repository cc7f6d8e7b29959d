#include "core/jail/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/capability.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/jail/id-block.h"

enum {
    NOBODY = 65534,
    INSIDE_FOR_ROOT = 1000, /* not 0, since tar and others would then try to chown */
};

/* Enough to install packages: to own and change the sandbox's files, and to switch ids. */
static const cap_value_t root_capabilities[] = {CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_FSETID,
                                                CAP_KILL,  CAP_SETGID,       CAP_SETUID};

/* Uid 0 of a user namespace may really be an ordinary user, with no other id mapped. */
static int find_subordinate_ids(struct identity *identity, struct error *error)
{
    AUTO_FREE char *map = id_map_read(USER_IDS);
    struct stat status;

    if (!map || stat("/proc/sys", &status) < 0)
        return fail_errno(error, "cannot read the user namespace from /proc");
    if (id_block_claim(map, &identity->subid_start, error) < 0)
        return -1;
    if (identity->subid_start) {
        identity->subid_count = ID_BLOCK;
    } else if (id_map_covers(map, NOBODY, 1)) {
        identity->subid_start = NOBODY;
        identity->subid_count = 1;
    }
    identity->from_root = identity->subid_count || status.st_uid == 0;
    return 0;
}

static void become_root_inside(struct identity *identity)
{
    identity->many_ids = true;
    for (size_t i = 0; i < COUNT(root_capabilities); i++)
        identity->capabilities |= UINT64_C(1) << root_capabilities[i];
}

int identity_choose(struct identity *identity, bool root_inside, struct error *error)
{
    const struct passwd *account = getpwuid(geteuid());

    *identity = (struct identity){.uid = geteuid(), .gid = getegid()};
    identity->host_uid = identity->uid;
    identity->host_gid = identity->gid;
    if (getuid() != identity->uid || getgid() != identity->gid)
        return fail(error, "the real and effective ids differ; sbx must not run setuid or setgid");
    if (identity->uid == 0 && find_subordinate_ids(identity, error) < 0)
        return -1;
    if (identity->subid_count)
        identity->host_uid = identity->host_gid = identity->subid_start;
    if (identity->from_root)
        identity->uid = identity->gid = INSIDE_FOR_ROOT;
    if (root_inside) {
        identity->uid = identity->gid = 0;
        become_root_inside(identity);
    }
    const char *own_name = account && !identity->from_root ? account->pw_name : "sbx";

    identity->user = xstrdup(identity->uid == 0 ? "root" : own_name);
    identity->account_home = account ? xstrdup(account->pw_dir) : NULL;
    return 0;
}

void identity_of_container(struct identity *identity, uid_t uid, gid_t gid, bool root_inside)
{
    struct stat status;

    *identity = (struct identity){.user = xasprintf("%u", uid), .map = MAP_SAME};
    identity->uid = identity->host_uid = uid;
    identity->gid = identity->host_gid = gid;
    identity->from_root = stat("/proc/sys", &status) < 0 || status.st_uid == 0;
    if (root_inside)
        become_root_inside(identity);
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

static char *map_line(unsigned first, unsigned host, unsigned count)
{
    return count ? xasprintf("%u %u %u\n", first, host, count) : xstrdup("");
}

/* The owner swaps places with id 0. */
char *identity_block_map(const struct identity *identity, unsigned owner, unsigned first)
{
    unsigned subid_start = identity->subid_start, last = identity->subid_count - 1,
             place = MIN(owner, last);
    AUTO_FREE char *zero = map_line(0, subid_start + place, place > 0);
    AUTO_FREE char *below = map_line(1, subid_start + 1, place ? place - 1 : 0);
    AUTO_FREE char *above = map_line(place + 1, subid_start + place + 1, last - place);

    return xasprintf("%u %u 1\n%s%s%s", owner, first, zero, below, above);
}

static bool has_more_ids(const struct identity *identity)
{
    return identity->subid_count || identity->map == MAP_SAME;
}

/* An id inside that is not the program's. */
static unsigned other_id_than(unsigned own)
{
    return own == 1 ? 2 : 1;
}

/* Maps the program's id, and the subordinate ids that the program, its files or init need. */
static char *choose_map(const struct identity *identity, enum id_kind kind, unsigned inside,
                        unsigned host)
{
    if (identity->map == MAP_SAME)
        return id_map_same(kind);
    if (identity->many_ids || (identity->map == MAP_BLOCK && identity_has_block(identity)))
        return identity_block_map(identity, inside, host);
    if (identity_keeps_root(identity) && identity->subid_count)
        return xasprintf("%u %u 1\n%u %u 1\n", inside, host, other_id_than(inside),
                         identity->subid_start);
    return map_line(inside, host, 1);
}

static int write_maps(const struct identity *identity, pid_t child, struct error *error)
{
    AUTO_FREE char *uids = choose_map(identity, USER_IDS, identity->uid, identity->host_uid);
    AUTO_FREE char *gids = choose_map(identity, GROUP_IDS, identity->gid, identity->host_gid);

    if (!uids || !gids || (!has_more_ids(identity) && id_map_deny_setgroups(child) < 0) ||
        id_map_write(child, USER_IDS, uids) < 0 || id_map_write(child, GROUP_IDS, gids) < 0)
        return fail_errno(error, "cannot map ids into the user namespace");
    return 0;
}

int identity_map(struct identity *identity, pid_t child, struct error *error)
{
    if (identity->map == MAP_SAME)
        return write_maps(identity, child, error);
    if (identity->many_ids && !identity->from_root) {
        int mapped = subordinate_map(child, error);

        if (mapped != 0)
            return mapped < 0 ? -1 : 0;
    }
    identity->many_ids = identity->many_ids && identity->subid_count == ID_BLOCK;
    return write_maps(identity, child, error);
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
    /* An ordinary user may not drop groups, since a group can also take rights away. */
    if (identity->subid_count && !identity->device_group && setgroups(0, NULL) < 0 &&
        getgroups(0, NULL) != 0)
        return fail_errno(error, "cannot leave root's groups");
    /* Changing from the namespace's uid 0 would clear the capabilities that build the jail. */
    bool leaves_zero = identity->map == MAP_SAME && identity->uid;

    if ((leaves_zero && prctl(PR_SET_KEEPCAPS, 1) < 0) ||
        setresgid(identity->gid, identity->gid, identity->gid) < 0 ||
        setresuid(identity->uid, identity->uid, identity->uid) < 0 ||
        (leaves_zero && raise_capabilities(NULL, 0) < 0))
        return fail_errno(error, "cannot take the sandbox's user id");
    return 0;
}

int identity_act_as_nobody(const struct identity *identity)
{
    static const cap_value_t over_files[] = {CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH, CAP_FOWNER};

    errno = EPERM;
    if (!has_more_ids(identity) || setegid(other_id_than(identity->gid)) < 0 ||
        seteuid(other_id_than(identity->uid)) < 0)
        return -1;
    return raise_capabilities(over_files, COUNT(over_files));
}

int identity_act_as_self(const struct identity *identity)
{
    if (seteuid(identity->uid) < 0 || setegid(identity->gid) < 0)
        return -1;
    return raise_capabilities(NULL, 0);
}
