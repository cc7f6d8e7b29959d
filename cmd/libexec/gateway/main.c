#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/socket.h"
#include "gateway.h"
#include "net/listeners.h"

/* The limit for the proxy, and again for all published ports. Other clients wait in the backlog. */
enum { MOST_CONNECTIONS = 1024 };

struct listener {
    int fd;
    struct listener_config listener_config;
};

struct accepted {
    struct connection connection;
    const struct listener_config *listener_config;
};

static sem_t slots[2]; /* by enum listener_kind */

static void *serve(void *argument)
{
    struct accepted *accepted = argument;
    const struct listener_config *listener_config = accepted->listener_config;

    (listener_config->kind == LISTENER_PROXY ? proxy_serve : publish_serve)(&accepted->connection,
                                                                            listener_config->port);
    close_fd(&accepted->connection.inside.fd);
    close_fd(&accepted->connection.outside.fd);
    free(accepted);
    sem_post(&slots[listener_config->kind]);
    return NULL;
}

static int admit(const struct listener *listener)
{
    int client = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);
    bool is_inside = listener->listener_config.kind == LISTENER_PROXY;

    if (client < 0)
        return -1;
    struct accepted *accepted = xcalloc(1, sizeof(*accepted));

    accepted->listener_config = &listener->listener_config;
    accepted->connection.inside.fd = is_inside ? client : -1;
    accepted->connection.outside.fd = is_inside ? -1 : client;
    if (thread_start(serve, accepted) == 0)
        return 0;
    close(client);
    free(accepted);
    return -1;
}

static void *listen_for_ever(void *argument)
{
    enum { PAUSE_MS = 50 };
    const struct listener *listener = argument;
    sem_t *free_slots = &slots[listener->listener_config.kind];

    for (;;) {
        poll(&(struct pollfd){listener->fd, POLLIN, 0}, 1, -1);
        sem_wait(free_slots);
        if (admit(listener) == 0)
            continue;
        sem_post(free_slots);
        /* No event signals that descriptors or threads are available again, so pause. */
        if (errno != ECONNABORTED)
            poll(NULL, 0, PAUSE_MS);
    }
    return NULL;
}

static int take_listener_config(struct listener_config listener_config, const int *fds)
{
    if (listener_config.kind == LISTENER_NAT)
        return nat_start(fds[0], fds[1]);
    struct listener *listener = xcalloc(1, sizeof(*listener));

    *listener = (struct listener){fds[0], listener_config};
    return thread_start(listen_for_ever, listener);
}

static void init_slots(void)
{
    enum { OTHER_FDS = 128, FDS_EACH = 2 };
    struct rlimit files = {0};

    getrlimit(RLIMIT_NOFILE, &files);
    rlim_t fit = (MAX(files.rlim_cur, 2 * OTHER_FDS) - OTHER_FDS) / FDS_EACH;

    for (size_t i = 0; i < COUNT(slots); i++)
        sem_init(&slots[i], 0, (unsigned)MIN(fit, MOST_CONNECTIONS));
}

int main(int argc, char **argv)
{
    int fds[MOST_PASSED_FDS];
    struct error error;
    struct listener_config listener_config;

    if (argc < 1 || getppid() != 1) {
        fputs("this is the gateway of a sandbox of sbx, and runs only there\n", stderr);
        return EXIT_FAILURE;
    }
    signal(SIGPIPE, SIG_IGN);
    init_slots();
    if (rules_parse(argv + 1, &settings.rules, &error) < 0 ||
        upstreams_read(&settings.upstreams, &error) < 0)
        return EXIT_FAILURE;
    while (socket_receive(GATEWAY_FD_CONTROL, &listener_config, sizeof(listener_config), fds,
                          COUNT(fds)) > 0)
        if (take_listener_config(listener_config, fds) < 0)
            return EXIT_FAILURE;
    usec_t deadline = deadline_in(GATEWAY_GRACE);

    nat_finish(deadline);
    deliveries_await(deadline);
    _exit(EXIT_SUCCESS);
}
