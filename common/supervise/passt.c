#include "supervise/passt.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/subprocess.h"
#include "core/view/network.h"
#include "engine/populate.h"
#include "net/packet.h"

enum { TIMEOUT_MS = 20000 };

static int spawn(struct passt *passt, const char *path, int socket, int messages)
{
    AUTO_FREE char *number = xasprintf("%d", socket);
    /* argv[0] selects passt rather than pasta. Without --no-map-gw, the gateway's address would
     * stand for the host's loopback. It logs to a standard error that is no terminal without being
     * asked. The gateway answers name queries. */
    /* clang-format off */
    const char *const arguments[] = {
        "passt", "--foreground", "--quiet", "--fd", number, "--no-dhcp", "--no-dhcpv6", "--no-ra",
        "--no-map-gw", "--address", NAT_ADDRESS, "--netmask", NAT_NETMASK, "--gateway", NAT_GATEWAY,
        "--address", NAT_ADDRESS_SIX, "--gateway", NAT_GATEWAY_SIX, "--dns", "none", NULL,
    };
    /* clang-format on */

    return passt->pid = subprocess_start(&(struct subprocess){
               (char *const *)arguments, path, (char *[]){NULL}, .streams = {0, messages, messages},
               .kept = &socket, .kept_count = 1, .is_detached = true});
}

/* The answers are left for the gateway. */
static bool answers(int socket)
{
    char byte;

    return packet_ask_router(socket) == 0 &&
           poll(&(struct pollfd){socket, POLLIN, 0}, 1, TIMEOUT_MS) > 0 &&
           recv(socket, &byte, 1, MSG_PEEK) == 1;
}

static int connect_and_spawn(struct passt *passt, const char *path)
{
    int sockets[2], pipe[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0)
        return -1;
    AUTO_CLOSE int theirs = sockets[1];

    passt->socket = sockets[0];
    if (pipe2(pipe, O_CLOEXEC | O_NONBLOCK) < 0)
        return -1;
    AUTO_CLOSE int messages = pipe[1];

    passt->messages.fd = pipe[0];
    return spawn(passt, path, theirs, messages);
}

int passt_start(struct passt *passt, struct error *error)
{
    static const struct engine_program program = {"passt", "passt", "SBX_PASST",
                                                  "install the package passt"};
    AUTO_FREE char *path = find_engine_program(&program, NULL, error);

    if (!path)
        return error_context(error, "--net nat");
    if (connect_and_spawn(passt, path) < 0)
        return fail_errno(error, "--net nat: cannot start '%s'", path);
    if (answers(passt->socket))
        return 0;
    fail(error, "--net nat: passt did not start; it needs a default route");
    return passt_add_last_message(passt, error);
}

int passt_add_last_message(struct passt *passt, struct error *error)
{
    while (passt->messages.fd >= 0 && log_read(&passt->messages))
        continue;
    const char *words = log_last_line(&passt->messages);

    if (line_length(words))
        error_remedy(error, "passt last said: %.*s", line_length(words), words);
    return -1;
}

void passt_end(struct passt *passt)
{
    close_fd(&passt->socket);
    close_fd(&passt->messages.fd);
    if (passt->pid > 0 && kill(passt->pid, SIGKILL) == 0)
        waitpid(passt->pid, NULL, 0);
    passt->pid = 0;
}
