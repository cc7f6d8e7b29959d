#include "cgroup/leaf.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "cgroup/place.h"

/* An empty child cgroup. A controller cannot be disabled while a child has it enabled too. */
#define PIN_NAME "sbx.pin"

bool alone_in(const char *folder)
{
    AUTO_FREE char *members = read_control(folder, "cgroup.procs");
    AUTO_FREE char *self = xasprintf("%d\n", getpid());

    return members && streq(members, self);
}

static int switch_controller(const char *folder, char sign, int controller)
{
    AUTO_FREE char *text = xasprintf("%c%s", sign, controller_name(controller, true));

    return write_control(folder, "cgroup.subtree_control", text);
}

unsigned enable_controllers(const char *folder, unsigned wanted)
{
    AUTO_FREE char *pin = path_join(folder, PIN_NAME);
    unsigned enabled = listed_controllers(folder, "cgroup.subtree_control");
    int refusal = 0;

    for (int i = 0; i < CGROUP_LIMIT_COUNT; i++) {
        if (!(wanted & ~enabled & BIT(i)))
            continue;
        if (switch_controller(folder, '+', i) == 0) {
            enabled |= BIT(i);
            switch_controller(pin, '+', i);
        } else if (errno != ENOENT) {
            refusal = errno;
        }
    }
    errno = refusal;
    return enabled & wanted;
}

static int move_members(const char *from, const char *to)
{
    AUTO_FREE char *members = read_control(from, "cgroup.procs");

    if (!members)
        return -1;
    for (char *rest = members, *pid; (pid = strsep(&rest, "\n"));)
        if (*pid && write_control(to, "cgroup.procs", pid) < 0 && errno != ESRCH)
            return -1;
    return 0;
}

static int make_child(int folder, const char *name)
{
    return mkdirat(folder, name, 0755) < 0 && errno != EEXIST ? -1 : 0;
}

/* Holds off leaf_close() until the caller is in the leaf. Any user can lock the folder, so the
 * wait is bounded. */
static int lock_shared(int folder)
{
    usec_t pause = 0;

    while (flock(folder, LOCK_SH | LOCK_NB) < 0)
        if (!back_off(&pause))
            return -1;
    return 0;
}

int leaf_open(const char *folder, unsigned wanted, bool pin, struct error *error)
{
    AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FREE char *leaf = path_join(folder, LEAF_NAME);
    usec_t pause = 0;

    if (fd < 0 || lock_shared(fd) < 0)
        return fail_errno(error, "cannot lock the cgroup '%s'", folder);
    if (make_child(fd, LEAF_NAME) < 0 || (pin && make_child(fd, PIN_NAME) < 0))
        return fail_errno(error, "cannot make a cgroup in '%s'", folder);
    /* Processes fork meanwhile, and one that is exiting cannot be moved. */
    do {
        if (move_members(folder, leaf) < 0)
            return fail_errno(error, "cannot move the processes of '%s' into a leaf", folder);
        enable_controllers(folder, wanted);
        if (errno != EBUSY)
            return 0;
    } while (back_off(&pause));
    return fail(error, "the cgroup '%s' holds processes that cannot be moved from here", folder);
}

static bool has_other_children(DIR *folder)
{
    for (const struct dirent *entry; (entry = next_entry(folder));)
        if (entry->d_type == DT_DIR && !streq(entry->d_name, LEAF_NAME) &&
            !streq(entry->d_name, PIN_NAME))
            return true;
    return false;
}

static bool unused(const char *leaf, bool except_caller)
{
    AUTO_FREE char *members = except_caller ? NULL : read_control(leaf, "cgroup.procs");

    return except_caller ? alone_in(leaf) : members && !*members;
}

static void take_back_controllers(DIR *listing, const char *folder)
{
    unlinkat(dirfd(listing), PIN_NAME, AT_REMOVEDIR);
    for (int i = 0; i < CGROUP_LIMIT_COUNT; i++)
        switch_controller(folder, '-', i);
}

void leaf_close(const char *folder, bool move_back)
{
    AUTO_FREE char *leaf = path_join(folder, LEAF_NAME);
    AUTO_CLOSEDIR DIR *listing = open_folder(AT_FDCWD, folder);

    /* Check before locking too, so as not to block other runs while the leaf is in use. */
    if (!listing || !unused(leaf, move_back) || flock(dirfd(listing), LOCK_EX | LOCK_NB) < 0 ||
        !unused(leaf, move_back) || has_other_children(listing))
        return;
    take_back_controllers(listing, folder);
    if (move_back)
        write_control(folder, "cgroup.procs", "0");
    rmdir(leaf);
}

char *leaf_find_own(void)
{
    struct cgroup_place places[CONTROLLER_COUNT] = {0};
    char *emptied = NULL;

    find_places(BIT(CGROUP_LIMIT_COUNT) - 1, places);
    for (int i = 0; i < CONTROLLER_COUNT; i++) {
        AUTO_FREE char *folder = places[i].folder;

        if (!emptied && folder && places[i].unified && streq(path_name(folder), LEAF_NAME))
            emptied = path_parent(folder);
    }
    return emptied;
}

void leaf_dissolve(const char *folder)
{
    AUTO_FREE char *leaf = path_join(folder, LEAF_NAME);
    AUTO_CLOSEDIR DIR *listing = open_folder(AT_FDCWD, folder);
    usec_t pause = 0;

    if (!listing || flock(dirfd(listing), LOCK_EX | LOCK_NB) < 0 || has_other_children(listing))
        return;
    take_back_controllers(listing, folder);
    while (move_members(leaf, folder) == 0 && rmdir(leaf) < 0 && errno == EBUSY && back_off(&pause))
        ;
}
