#include <fcntl.h>
#include <pthread.h>

#include "base/socket.h"
#include "gateway.h"
#include "net/listeners.h"

static int request_forward(uint16_t port)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    int connection = -1;
    char answer;

    pthread_mutex_lock(&lock);
    if (socket_send(GATEWAY_FD_FORWARD_SOCKET, &port, sizeof(port), NULL, 0) == 0)
        socket_receive(GATEWAY_FD_FORWARD_SOCKET, &answer, sizeof(answer), &connection, 1);
    pthread_mutex_unlock(&lock);
    return connection;
}

void publish_serve(struct connection *connection, uint16_t port)
{
    /* The program may answer and end before this thread has the connection in hand. */
    delivery_begin();
    connection->inside.fd = request_forward(port);
    bool is_open = connection->inside.fd >= 0 && fcntl(connection->inside.fd, F_SETFL, 0) == 0;

    if (is_open)
        connection_relay(connection, flow_unchanged, flow_unchanged);
    else
        delivery_end();
}
