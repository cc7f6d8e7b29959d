#include "cgroup/systemd.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>
#ifdef HAVE_SYSTEMD
#include <systemd/sd-bus.h>
#endif

#include "base/clock.h"
#include "base/library.h"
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

static bool has_mark(const char *folder, const char *name)
{
    char value;

    return getxattr(folder, name, &value, sizeof(value)) == 1 && value == '1';
}

bool systemd_delegated(const char *folder)
{
    struct stat status;

    /* Before version 251 the only sign is that the system's manager gave the folder away. */
    return has_mark(folder, "user.delegate") || has_mark(folder, "trusted.delegate") ||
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

enum { PATIENCE_SECONDS = 15 };

#define MANAGER "org.freedesktop.systemd1.Manager"

#define BUS_FUNCTIONS(X)                                                                           \
    X(sd_bus_close_unref)                                                                          \
    X(sd_bus_message_append)                                                                       \
    X(sd_bus_message_get_error)                                                                    \
    X(sd_bus_message_is_signal)                                                                    \
    X(sd_bus_message_new_method_call)                                                              \
    X(sd_bus_message_read)                                                                         \
    X(sd_bus_message_unref)                                                                        \
    X(sd_bus_new)                                                                                  \
    X(sd_bus_process)                                                                              \
    X(sd_bus_send)                                                                                 \
    X(sd_bus_set_address)                                                                          \
    X(sd_bus_start)                                                                                \
    X(sd_bus_wait)

static struct {
    BUS_FUNCTIONS(LIBRARY_MEMBER)
} library;

static int load_library(struct error *error)
{
#define SYMBOL(name) LIBRARY_SYMBOL(library, name)
    static const struct library_symbol symbols[] = {BUS_FUNCTIONS(SYMBOL)};

    return library_load("libsystemd.so.0", symbols, COUNT(symbols), error);
}

static void close_bus(sd_bus **bus)
{
    if (*bus)
        library.sd_bus_close_unref(*bus);
}

static void free_message(sd_bus_message **message)
{
    if (*message)
        library.sd_bus_message_unref(*message);
}

static int check(int result, struct error *error)
{
    if (result >= 0)
        return result;
    errno = -result;
    return fail_errno(error, "cannot talk to systemd");
}

/* The manager's own socket, as systemd-run uses it, needs no D-Bus daemon. The usual path
 * is taken over XDG_RUNTIME_DIR, which sudo, su and CI runners leave unset or wrong. */
static int connect_manager(sd_bus **bus, uid_t user, struct error *error)
{
    AUTO_FREE char *path = user == 0 ? xstrdup("/run/systemd/private")
                                     : xasprintf("/run/user/%u/systemd/private", user);
    AUTO_FREE char *address = xasprintf("unix:path=%s", path);
    int result = -ENOENT;

    if (access(path, F_OK) == 0) {
        if (load_library(error) < 0 || check(library.sd_bus_new(bus), error) < 0 ||
            check(library.sd_bus_set_address(*bus, address), error) < 0)
            return -1;
        result = library.sd_bus_start(*bus);
    }
    if (result != -ENOENT && result != -ECONNREFUSED)
        return check(result, error);
    fail(error, "no systemd runs for this user");
    error->number = ESRCH;
    return -1;
}

static int send_request(sd_bus *bus, const struct scope *scope, struct error *error)
{
    AUTO(free_message) sd_bus_message *request = NULL;
    uint64_t cookie;
    int result = library.sd_bus_message_new_method_call(bus, &request, "org.freedesktop.systemd1",
                                                        "/org/freedesktop/systemd1", MANAGER,
                                                        "StartTransientUnit");

    /* Process 0 is the sender, whatever PID namespace that is in. */
    // clang-format off
    if (result >= 0)
        result = library.sd_bus_message_append(request, "ssa(sv)", scope->unit, "fail",
            5 + scope->boundless,
            "Description", "s", "sbx sandbox",
            "PIDs", "au", 1, scope->pid,
            "Delegate", "b", 1,
            "CollectMode", "s", "inactive-or-failed",
            "Slice", "s", scope->slice,
            "TasksMax", "t", UINT64_MAX);
    if (result >= 0)
        result = library.sd_bus_message_append(request, "a(sa(sv))", 0);
    // clang-format on
    if (result >= 0)
        result = library.sd_bus_send(bus, request, &cookie);
    return check(result, error);
}

/* 1 if the message says that the unit has started, 0 if it is about something else. */
static int read_news(sd_bus_message *message, const char *unit, struct error *error)
{
    const sd_bus_error *refusal = library.sd_bus_message_get_error(message);
    const char *name, *result;

    if (refusal)
        return fail(error, "systemd refuses a scope: %s",
                    refusal->message ? refusal->message : refusal->name);
    if (library.sd_bus_message_is_signal(message, MANAGER, "JobRemoved") <= 0 ||
        library.sd_bus_message_read(message, "uoss", NULL, NULL, &name, &result) < 0 ||
        !streq(name, unit))
        return 0;
    if (!streq(result, "done"))
        return fail(error, "systemd cannot start %s: its job ended with '%s'", unit, result);
    return 1;
}

/* A direct connection gets every signal without subscribing. */
static int await_job(sd_bus *bus, const char *unit, struct error *error)
{
    usec_t deadline = deadline_in(PATIENCE_SECONDS * SECOND);

    for (usec_t current; (current = now()) < deadline;) {
        AUTO(free_message) sd_bus_message *message = NULL;
        int result = library.sd_bus_process(bus, &message);

        if (result == 0)
            result = library.sd_bus_wait(bus, deadline - current);
        if (result != -EINTR && check(result, error) < 0)
            return -1;
        result = message ? read_news(message, unit, error) : 0;
        if (result != 0)
            return result < 0 ? -1 : 0;
    }
    return fail(error, "systemd has started no scope in %d seconds", PATIENCE_SECONDS);
}

int systemd_start_scope(const struct scope *scope, struct error *error)
{
    AUTO(close_bus) sd_bus *bus = NULL;

    if (connect_manager(&bus, scope->manager, error) < 0 || send_request(bus, scope, error) < 0)
        return -1;
    return await_job(bus, scope->unit, error);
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
