#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "fuzz.h"

/* Of the responses, this much is kept. */
enum { KEPT = 64 << 10 };

/* A server with threads must hang up. One without is taken to be done when it stays silent. */
static void read_responses(int client, struct MHD_Daemon *server, void (*step)(struct MHD_Daemon *),
                           char *responses)
{
    enum { SILENT_STEPS = 8, TIMEOUT_MS = 60000 };
    size_t length = 0;
    char scrap[4096];

    for (int silent = 0; silent < SILENT_STEPS; silent++) {
        struct pollfd event = {client, POLLIN, 0};

        if (step)
            step(server);
        if (TEMP_FAILURE_RETRY(poll(&event, 1, step ? 0 : TIMEOUT_MS)) == 0) {
            require(step);
            continue;
        }
        ssize_t got = length < KEPT ? read(client, responses + length, KEPT - length)
                                    : read(client, scrap, sizeof(scrap));

        if (got <= 0)
            return;
        length += length < KEPT ? (size_t)got : 0;
        silent = 0;
    }
}

static bool is_field(const char *line, const char *name)
{
    return strncasecmp(line, name, strlen(name)) == 0 && line[strlen(name)] == ':';
}

/* No text of the client's or of a module's may end a line, or say where the response ends. */
static int check_head(const char *text)
{
    unsigned framings = 0;

    require(after_prefix(text, "HTTP/1.") && strspn(text + strlen("HTTP/1.1 "), "0123456789") == 3);
    for (const char *line = text; !after_prefix(line, "\r\n");) {
        framings += is_field(line, "Content-Length") || is_field(line, "Transfer-Encoding");
        line = after_prefix(line + strcspn(line, "\r\n"), "\r\n");
        require(line && framings <= 1);
    }
    return (int)strtol(text + strlen("HTTP/1.1 "), NULL, 10);
}

int visit(struct MHD_Daemon *(*start)(int listener), void (*step)(struct MHD_Daemon *server),
          const char *request, size_t size)
{
    const struct sockaddr_un peer = {.sun_family = AF_UNIX};
    AUTO_FREE char *responses = xcalloc(KEPT + 1, 1);
    int idle[2], ends[2];

    /* The server closes the first of each pair. Nobody calls on its listener. */
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, idle) == 0);
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) == 0);
    require(write_all(ends[1], request, size) == 0 && shutdown(ends[1], SHUT_WR) == 0);
    struct MHD_Daemon *server = start(idle[0]);

    require(server);
    require(MHD_add_connection(server, ends[0], (const struct sockaddr *)&peer, sizeof(peer)) ==
            MHD_YES);
    read_responses(ends[1], server, step, responses);
    MHD_stop_daemon(server);
    close(ends[1]);
    close(idle[1]);
    return *responses ? check_head(responses) : 0;
}
