/* The control socket of a sandbox's supervisor, and finding it by name without a full listing. */
#include <sys/socket.h>

#include "base/file.h"
#include "base/socket.h"
#include "state/folder.h"

int record_listen(const struct record *record)
{
    return socket_listen_at(record->state->fd, sandbox_file(record->id, SOCKET_SUFFIX).text,
                            SOCK_SEQPACKET | SOCK_NONBLOCK);
}

char *state_id_of(const struct state *state, const char *word)
{
    AUTO_FREE char *file = lock_of_name(word);
    AUTO_CLOSE int lock = file ? openat(state->fd, file, O_RDONLY | STATE_OPEN_FLAGS) : -1;
    AUTO_FREE char *id = lock < 0 ? xstrdup(word) : read_all(lock, SANDBOX_ID_LENGTH, NULL);
    const char *rest = id ? after_id(id) : NULL;

    return rest && !*rest ? take_pointer(&id) : NULL;
}

/* A name that a crash has left behind leads to a socket with no listener, so this fails. */
int state_connect(const struct state *state, const char *word)
{
    AUTO_FREE char *id = state_id_of(state, word);

    return id ? socket_connect_at(state->fd, sandbox_file(id, SOCKET_SUFFIX).text, SOCK_SEQPACKET)
              : -1;
}
