#include "cgroup/systemd.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/helper.h"
#include "base/socket.h"
#include "base/strings.h"

static bool matches(const char *text, const char *pattern)
{
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

bool systemd_runs(void)
{
    return access("/run/systemd/system", F_OK) == 0;
}

bool systemd_made(const char *folder)
{
    return matches(folder, "*.@(scope|service|slice|socket|mount|swap)");
}

bool systemd_service(const char *folder)
{
    return matches(folder, "*.service");
}

bool systemd_user_tree(const char *folder)
{
    return matches(folder, "*/user@*.service/*");
}

static bool has_xattr_flag(const char *folder, const char *name)
{
    char value;

    return getxattr(folder, name, &value, sizeof(value)) == 1 && value == '1';
}

bool systemd_delegated(const char *folder)
{
    struct stat status;

    /* Before version 251 the only sign is that the system's manager has chowned the folder. */
    return has_xattr_flag(folder, "user.delegate") || has_xattr_flag(folder, "trusted.delegate") ||
           (!systemd_user_tree(folder) && stat(folder, &status) == 0 && status.st_uid != 0);
}

bool systemd_encloses_scope(const char *folder)
{
    uid_t user = geteuid();
    AUTO_FREE char *pattern = xasprintf(
        "*/@(user.slice|user-%u.slice|user@%u.service|user@%u.service/*.slice)", user, user, user);

    if (user == 0)
        return matches(folder, "*.slice") && !systemd_user_tree(folder);
    return matches(folder, pattern);
}

#ifdef HAVE_SYSTEMD

/* The manager's own socket, as systemd-run uses it, needs no D-Bus daemon. The usual path
 * is taken over XDG_RUNTIME_DIR, which sudo, su and CI runners leave unset or wrong. */
static int connect_manager(uid_t user, struct error *error)
{
    AUTO_FREE char *path = user == 0 ? xstrdup("/run/systemd/private")
                                     : xasprintf("/run/user/%u/systemd/private", user);
    const int manager = socket_connect_at(AT_FDCWD, path, SOCK_STREAM);

    if (manager >= 0)
        return manager;
    if (errno != ECONNREFUSED && access(path, F_OK) == 0)
        return fail_errno(error, "cannot talk to systemd");
    fail(error, "no systemd runs for this user");
    error->number = ESRCH;
    return -1;
}

/* Connect here, not in the helper, so that systemd attributes the request to this process. */
int systemd_start_scope(const struct scope *scope, struct error *error)
{
    AUTO_CLOSE int manager = connect_manager(scope->manager, error);
    AUTO_FREE char *pid = xasprintf("%d", scope->pid);
    const char *const arguments[] = {
        "start-scope", scope->unit, scope->slice, pid, scope->boundless ? "1" : "0", NULL};
    AUTO(capture_free) struct capture capture = {0};

    if (manager < 0)
        return -1;
    return helper_call((struct subprocess){(char *const *)arguments, .streams = {manager}},
                       sizeof(*error), &capture, error);
}

#else

int systemd_start_scope(const struct scope *scope, struct error *error)
{
    return fail(error, "cannot ask for %s: sbx was built without libsystemd", scope->unit);
}

#endif

/* The innermost slice around `folder` that belongs to the manager we ask, or NULL. */
static char *find_slice(const char *folder)
{
    AUTO(strings_free) struct strings names = strings_split(folder, '/');
    AUTO_FREE char *own_manager = xasprintf("user@%u.service", geteuid());
    bool ours = geteuid() == 0;
    const char *slice = NULL;

    for (size_t i = 0; i < names.count; i++) {
        if (!ours)
            ours = streq(names.items[i], own_manager);
        else if (matches(names.items[i], "*.slice"))
            slice = names.items[i];
        else if (slice)
            break;
    }
    return slice ? xstrdup(slice) : NULL;
}

int systemd_enter_scope(const char *unit, const char *folder, struct error *error)
{
    AUTO_FREE char *slice = find_slice(folder);
    const char *usual = geteuid() == 0 ? "system.slice" : "app.slice";

    return systemd_start_scope(
        &(struct scope){.unit = unit, .slice = slice ?: usual, .manager = geteuid()}, error);
}
