/* libmicrohttpd closes the connection on some errors without a response. And it closes a socket
 * that has unread input, so a client that is still sending sees a reset and not the answer. */
#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "frontend.h"

/* The sockets that are being drained, oldest first. */
static struct lingering_socket {
    int socket;
    usec_t deadline;
} lingering[MOST_LEAVERS];

static size_t count;

struct traffic traffic_of(int socket)
{
    struct tcp_info info = {0};
    int unsent = 0;

    getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)});
    ioctl(socket, SIOCOUTQ, &unsent);
    return (struct traffic){info.tcpi_bytes_received, info.tcpi_bytes_acked + (unsigned)unsent};
}

void lingering_close_reply(int socket, unsigned status)
{
    AUTO_FREE char *line = xasprintf("%u %s", status, MHD_get_reason_phrase_for(status));
    AUTO_FREE char *text = xasprintf("HTTP/1.1 %s\r\nConnection: close\r\n"
                                     "Content-Type: text/plain\r\nContent-Length: %zu\r\n\r\n%s\n",
                                     line, strlen(line) + 1, line);

    send(socket, text, strlen(text), MSG_DONTWAIT);
    shutdown(socket, SHUT_WR);
}

/* Returns whether more may come. */
static bool discard_input(int socket)
{
    static char scrap[64 << 10];
    ssize_t got = recv(socket, scrap, sizeof(scrap), MSG_DONTWAIT | MSG_TRUNC);

    return got > 0 || (got < 0 && errno == EAGAIN);
}

static void close_lingering(size_t index)
{
    close(lingering[index].socket);
    memmove(lingering + index, lingering + index + 1, (--count - index) * sizeof(*lingering));
}

void lingering_close_begin(int socket)
{
    if (shutdown(socket, SHUT_WR) < 0 || !discard_input(socket))
        return;
    if (count == MOST_LEAVERS)
        close_lingering(0);
    int copy = fcntl(socket, F_DUPFD_CLOEXEC, 0);

    if (copy >= 0)
        lingering[count++] = (struct lingering_socket){copy, deadline_in(TIMEOUT)};
}

usec_t lingering_close_watch(struct pollfd *events)
{
    for (size_t i = 0; i < MOST_LEAVERS; i++)
        events[i] = (struct pollfd){i < count ? lingering[i].socket : -1, POLLIN, 0};
    return count ? lingering[0].deadline : NEVER;
}

void lingering_close_step(const struct pollfd *events)
{
    const usec_t moment = now();

    for (size_t i = count; i-- > 0;)
        if (moment >= lingering[i].deadline ||
            (events[i].revents && !discard_input(lingering[i].socket)))
            close_lingering(i);
}
