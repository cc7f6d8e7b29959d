#include "core/jail/service.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/socket.h"
#include "core/jail/exec-shim.h"
#include "core/jail/program.h"
#include "net/ports.h"
#include "observer/observer.h"

static void tell(const struct service *service, enum packet_type type, int value)
{
    const struct packet packet = {.type = type, .value = value, .use = service->use};

    /* An exec shim learns that sbx-exec has gone when it listens, and has work to do then. */
    if (packet_send(service->socket, &packet, NULL, 0) < 0 && !service->is_exec_shim)
        _exit(STATUS_FAILED);
}

struct order service_hear(const struct service *service, int *exec_session)
{
    struct order order;

    if (socket_receive(service->socket, &order, sizeof(order), exec_session, 1) != sizeof(order))
        _exit(STATUS_FAILED);
    return order;
}

void service_start(struct service *service)
{
    const struct packet packet = {PACKET_STARTED, service->is_exec_shim, .walls = service->walls};
    const int fds[PACKET_FD_COUNT] = {service->proc, service->stdio.master};
    size_t count = !service->is_exec_shim + (service->stdio.master >= 0);

    if (packet_send(service->socket, &packet, fds + service->is_exec_shim, count) < 0 &&
        !service->is_exec_shim)
        _exit(STATUS_FAILED);
    close_fd(&service->proc);
    close_fd(&service->stdio.master);
    service->started = true;
}

void service_tell_stop(const struct service *service, int signal)
{
    tell(service, PACKET_STOPPED, signal);
}

void service_hand_over(const struct service *service, enum handle handle, int fd)
{
    if (packet_send(service->socket, &(struct packet){.type = PACKET_HANDLE, .value = handle}, &fd,
                    1) < 0)
        _exit(STATUS_FAILED);
    close(fd);
}

uint16_t service_receive_forward_request(struct service *service)
{
    uint16_t port;

    if (recv(service->forward_socket, &port, sizeof(port), 0) == sizeof(port))
        return port;
    close_fd(&service->forward_socket);
    return 0;
}

void service_answer_forward_request(const struct service *service, int connection)
{
    socket_send(service->forward_socket, "", 1, &connection, connection >= 0);
    close_fd(&connection);
}

void service_end(struct service *service, int result)
{
    if (!service->is_exec_shim) {
        program_end_others();
        fixup_await();
        stdio_return_offsets(&service->stdio);
    }
    tell(service, PACKET_ENDED, result);
}

_Noreturn void service_fail(const struct service *service, const struct error *error,
                            bool powerless)
{
    const struct packet packet = {.type = PACKET_FAILED, .value = powerless, .error = *error};

    packet_send(service->socket, &packet, NULL, 0);
    /* The supervisor may still be writing our id maps; it ends us when it has read this. */
    poll(&(struct pollfd){.fd = service->socket}, 1, -1);
    _exit(STATUS_FAILED);
}

bool service_reap(const struct service *service, pid_t program, int *status)
{
    struct signalfd_siginfo signal;
    enum packet_type type;

    if (read(service->children, &signal, sizeof(signal)) < 0 && errno != EAGAIN)
        _exit(STATUS_FAILED);
    while (program_reap(program, &type, status)) {
        if (type == PACKET_ENDED)
            return true;
        service_tell_stop(service, *status);
    }
    return false;
}

struct preparation {
    const int *lent;
    int tracer; /* its socket, or -1 */
};

static int prepare_program(const void *context, struct error *error)
{
    const struct preparation *preparation = context;

    if (preparation->tracer >= 0)
        tracer_invite(preparation->tracer);
    return program_place_fds(preparation->lent, LENT_COUNT, STDERR_FILENO + 1, error);
}

static pid_t start_program(const struct service *service, struct error *error)
{
    const struct jail_plan *plan = service->plan;

    if (!plan->launch.arguments[0])
        return 0;
    AUTO_CLOSE int tracer = plan->notes ? tracer_start(plan, error) : -1;
    const struct spawn_request request = {
        .launch = &plan->launch,
        .inherited = &plan->inherited,
        .filter = &plan->profile,
        .terminal = service->stdio.terminal,
        .foreground = plan->terminal.foreground,
        .group = service->group,
        .prepare = prepare_program,
        .context = &(struct preparation){plan->launch.lent, tracer},
    };

    return plan->notes && tracer < 0 ? -1 : program_spawn(&request, error);
}

static void obey(const struct service *service, pid_t program)
{
    int exec_session;
    struct order order = service_hear(service, &exec_session);

    if (order.type == ORDER_EXEC_SESSION)
        exec_shim_start(service, exec_session, service->plan->view->start, -1,
                        exec_shim_run_program);
    else if (!program_obey(order, program, service->stdio.terminal))
        _exit(STATUS_FAILED);
}

void service_run_program(struct service *service)
{
    const struct jail_plan *plan = service->plan;
    struct pollfd events[] = {{service->socket, POLLIN, 0},
                              {service->children, POLLIN, 0},
                              {service->forward_socket, POLLIN, 0}};
    struct error error;
    pid_t program = start_program(service, &error);
    int status = 0;

    if (program < 0)
        service_fail(service, &error, false);
    service_start(service);
    /* The program must be the only holder, or its close would go unnoticed. */
    close_range(0, STDERR_FILENO, 0);
    do {
        int patience = plan->launch.watch ? plan->launch.watch(plan, program) : -1;

        if (TEMP_FAILURE_RETRY(poll(events, COUNT(events), patience)) < 0)
            _exit(STATUS_FAILED);
        if (events[0].revents)
            obey(service, program);
        uint16_t port = events[2].revents ? service_receive_forward_request(service) : 0;

        if (port)
            service_answer_forward_request(service, port_dial_loopback(port));
        events[2].fd = service->forward_socket;
    } while ((program && !events[1].revents) || !service_reap(service, program, &status));
    if (WIFEXITED(status))
        tracer_check(plan);
    service_end(service, status);
}
