/* The socket of a sandbox's supervisor, and the quick way to it from a name. */
#include <sys/socket.h>

#include "base/file.h"
#include "base/socket.h"
#include "state/folder.h"

int record_listen(const struct record *record)
{
    return socket_listen_at(record->state->fd, sandbox_file(record->id, SOCKET_SUFFIX).text,
                            SOCK_SEQPACKET | SOCK_NONBLOCK);
}

static int connect_to(const struct state *state, const char *id)
{
    const char *rest = id ? after_id(id) : NULL;

    if (!rest || *rest)
        return -1;
    return socket_connect_at(state->fd, sandbox_file(id, SOCKET_SUFFIX).text, SOCK_SEQPACKET);
}

/* A name that a crash has left leads to a socket on which nobody listens. */
int state_connect(const struct state *state, const char *word)
{
    AUTO_FREE char *file = lock_of_name(word);
    AUTO_CLOSE int lock = file ? openat(state->fd, file, O_RDONLY | STATE_OPEN_FLAGS) : -1;
    AUTO_FREE char *id = lock < 0 ? NULL : read_all(lock, SANDBOX_ID_LENGTH, NULL);

    return connect_to(state, lock < 0 ? word : id);
}
