/* start-scope UNIT SLICE PID BOUNDLESS: has systemd start a scope, as in struct scope. Its input is
 * a socket that the caller has connected to the manager. */
#include <errno.h>
#include <stdlib.h>
#include <systemd/sd-bus.h>
#include <unistd.h>

#include "base/helper.h"
#include "base/strings.h"
#include "cgroup/systemd.h"

enum { TIMEOUT_SECONDS = 15 };

#define MANAGER "org.freedesktop.systemd1.Manager"

static int check(int result, struct error *error)
{
    if (result >= 0)
        return result;
    errno = -result;
    return fail_errno(error, "cannot talk to systemd");
}

static int send_request(sd_bus *bus, const struct scope *scope, struct error *error)
{
    AUTO(sd_bus_message_unrefp) sd_bus_message *request = NULL;
    uint64_t cookie;
    int result =
        sd_bus_message_new_method_call(bus, &request, "org.freedesktop.systemd1",
                                       "/org/freedesktop/systemd1", MANAGER, "StartTransientUnit");

    /* Process 0 is the one that connected the socket, whatever PID namespace that is in. */
    // clang-format off
    if (result >= 0)
        result = sd_bus_message_append(request, "ssa(sv)", scope->unit, "fail",
            5 + scope->boundless,
            "Description", "s", "sbx sandbox",
            "PIDs", "au", 1, scope->pid,
            "Delegate", "b", 1,
            "CollectMode", "s", "inactive-or-failed",
            "Slice", "s", scope->slice,
            "TasksMax", "t", UINT64_MAX);
    if (result >= 0)
        result = sd_bus_message_append(request, "a(sa(sv))", 0);
    // clang-format on
    if (result >= 0)
        result = sd_bus_send(bus, request, &cookie);
    return check(result, error);
}

/* 1 if the message says that the unit has started, 0 if it is about something else. */
static int read_message(sd_bus_message *message, const char *unit, struct error *error)
{
    const sd_bus_error *refusal = sd_bus_message_get_error(message);
    const char *name, *result;

    if (refusal)
        return fail(error, "systemd refuses a scope: %s",
                    refusal->message ? refusal->message : refusal->name);
    if (sd_bus_message_is_signal(message, MANAGER, "JobRemoved") <= 0 ||
        sd_bus_message_read(message, "uoss", NULL, NULL, &name, &result) < 0 || !streq(name, unit))
        return 0;
    if (!streq(result, "done"))
        return fail(error, "systemd cannot start %s: its job ended with '%s'", unit, result);
    return 1;
}

/* A direct connection gets every signal without subscribing. */
static int await_job(sd_bus *bus, const char *unit, struct error *error)
{
    usec_t deadline = deadline_in(TIMEOUT_SECONDS * SECOND);

    for (usec_t current; (current = now()) < deadline;) {
        AUTO(sd_bus_message_unrefp) sd_bus_message *message = NULL;
        int result = sd_bus_process(bus, &message);

        if (result == 0)
            result = sd_bus_wait(bus, deadline - current);
        if (result != -EINTR && check(result, error) < 0)
            return -1;
        result = message ? read_message(message, unit, error) : 0;
        if (result != 0)
            return result < 0 ? -1 : 0;
    }
    return fail(error, "systemd has started no scope in %d seconds", TIMEOUT_SECONDS);
}

int main(int argc, char **argv)
{
    AUTO(sd_bus_close_unrefp) sd_bus *bus = NULL;
    struct error error;

    if (argc != 5)
        return EXIT_FAILURE;
    const struct scope scope = {argv[1], argv[2], .pid = (pid_t)strtol(argv[3], NULL, 10),
                                .boundless = streq(argv[4], "1")};

    if (check(sd_bus_new(&bus), &error) < 0 ||
        check(sd_bus_set_fd(bus, STDIN_FILENO, STDIN_FILENO), &error) < 0 ||
        check(sd_bus_start(bus), &error) < 0 || send_request(bus, &scope, &error) < 0 ||
        await_job(bus, scope.unit, &error) < 0)
        return helper_fail(&error);
    return EXIT_SUCCESS;
}
