#include "supervise/gateway.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/install.h"
#include "base/socket.h"
#include "net/listeners.h"
#include "net/ports.h"
#include "net/upstream.h"
#include "supervise/helper-jail.h"

#define PROGRAM "sbx-gateway"

enum { PASSED_CONTROL, PASSED_FORWARD_SOCKET };

/* The message waits in the socket until the gateway reads it. */
static int send_listener(const struct gateway *gateway, enum listener_kind kind, uint16_t port,
                         const int *fds, struct error *error)
{
    struct listener_config listener_config;

    memset(&listener_config, 0, sizeof(listener_config));
    listener_config.kind = kind;
    listener_config.port = port;
    if (socket_send(gateway->control, &listener_config, sizeof(listener_config), fds,
                    kind == LISTENER_NAT ? 2 : 1) < 0)
        return fail_errno(error, "cannot pass a socket to the gateway");
    return 0;
}

static int publish(struct gateway *gateway, const struct published *published, bool shares_ports,
                   struct error *error)
{
    const struct endpoint *outside = &published->outside;
    AUTO_FREE char *text = published_format(published);

    /* The program binds that very port itself. */
    if (shares_ports && outside->port == published->inside && ip_is_loopback(&outside->ip))
        return 0;
    AUTO_CLOSE int listener = port_listen(&outside->ip, outside->port);

    if (listener >= 0)
        return send_listener(gateway, LISTENER_PUBLISH, published->inside, &listener, error);
    fail_errno(error, "cannot publish %s", text);
    return errno == EACCES ? error_remedy(error, "choose a host port from 1024 up") : -1;
}

int gateway_prepare(struct gateway *gateway, const struct policy *policy, bool own_ports,
                    struct jail_plan *plan, struct error *error)
{
    AUTO(upstreams_free) struct upstreams upstreams = {0};

    if (!policy->allowed_hosts.count && !policy->published.count && policy->network != NETWORK_NAT)
        return 0;
    *gateway = (struct gateway){policy,      own_file("gateway", PROGRAM), -1, {-1, -1},
                                .proxy = -1, .passt = PASST_NONE};
    if (!gateway->program)
        return fail(error, "cannot find " PKGLIBEXECDIR "/" PROGRAM "; install sbx again");
    if (policy->allowed_hosts.count && upstreams_read(&upstreams, error) < 0)
        return error_context(error, "--allow-host");
    if (socket_pair(&gateway->control, &gateway->passed_fds[PASSED_CONTROL]) < 0 ||
        (policy->published.count &&
         socket_pair(&plan->forward_socket, &gateway->passed_fds[PASSED_FORWARD_SOCKET]) < 0))
        return fail_errno(error, "cannot make sockets for the gateway");
    for (size_t i = 0; i < policy->published.count; i++)
        if (publish(gateway, &policy->published.items[i],
                    policy->network == NETWORK_HOST && !own_ports, error) < 0)
            return -1;
    return policy->network == NETWORK_NAT ? passt_start(&gateway->passt, error) : 0;
}

int gateway_open(struct gateway *gateway, int handles[HANDLE_COUNT], struct error *error)
{
    if (!gateway->program)
        return 0;
    AUTO_CLOSE int tap = take_fd(&handles[HANDLE_TAP]);
    AUTO_CLOSE int passt = take_fd(&gateway->passt.socket);

    gateway->proxy = take_fd(&handles[HANDLE_PROXY]);
    if (tap >= 0 && send_listener(gateway, LISTENER_NAT, 0, (int[]){tap, passt}, error) < 0)
        return -1;
    return tap >= 0 || gateway->policy->published.count ? gateway_start(gateway, error) : 0;
}

struct pollfd gateway_watch(const struct gateway *gateway)
{
    int fd = gateway->started ? gateway->control : gateway->proxy;

    return (struct pollfd){gateway->program ? fd : -1, POLLIN, 0};
}

int gateway_start(struct gateway *gateway, struct error *error)
{
    const struct rules *rules = &gateway->policy->allowed_hosts;
    AUTO(strings_free) struct strings line = {0};
    AUTO(strings_free) struct strings variables = {0};
    AUTO_CLOSE int control = take_fd(&gateway->passed_fds[PASSED_CONTROL]);
    AUTO_CLOSE int forward_socket = take_fd(&gateway->passed_fds[PASSED_FORWARD_SOCKET]);
    AUTO_CLOSE int proxy = take_fd(&gateway->proxy);

    gateway->started = true;
    strings_add(&line, "/" PROGRAM);
    for (size_t i = 0; i < rules->count; i++)
        strings_push(&line, endpoint_format(&rules->items[i]));
    if (rules->count)
        variables = upstreams_variables();
    if (proxy >= 0 && send_listener(gateway, LISTENER_PROXY, 0, &proxy, error) < 0)
        return -1;
    const struct launch launch = {line.items[0], line.items, variables,
                                  .passed_fds = {control, forward_socket}};

    if (helper_jail_start(&gateway->jail, gateway->program, &launch, NETWORK_HOST, error) < 0)
        return error_context(error, "cannot start the gateway");
    return 0;
}

int gateway_lost(struct gateway *gateway, struct error *error)
{
    close_fd(&gateway->control);
    fail(error, "the network's gateway ended unexpectedly");
    return passt_add_last_message(&gateway->passt, error);
}

struct pollfd gateway_shutdown(const struct gateway *gateway)
{
    bool runs = gateway->started && shutdown(gateway->control, SHUT_WR) == 0;

    return (struct pollfd){runs ? gateway->control : -1, POLLIN, 0};
}

void gateway_close(struct gateway *gateway)
{
    if (!gateway->program)
        return;
    helper_jail_end(&gateway->jail);
    passt_end(&gateway->passt);
    close_fd(&gateway->control);
    close_fd(&gateway->proxy);
    for (size_t i = 0; i < COUNT(gateway->passed_fds); i++)
        close_fd(&gateway->passed_fds[i]);
    free(take_pointer(&gateway->program));
}
