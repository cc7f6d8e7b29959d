#include "base/note.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

void note_send(int socket, enum note_kind kind, const char *text)
{
    struct note note;
    size_t length = strlen(text);

    if (length >= sizeof(note.text))
        return;
    note.kind = (unsigned char)kind;
    memcpy(note.text, text, length + 1);
    send(socket, &note, sizeof(note.kind) + length, MSG_NOSIGNAL);
}

int note_receive(int socket, struct note *note)
{
    ssize_t length = recv(socket, note, sizeof(*note) - 1, MSG_DONTWAIT);

    if (length <= 0)
        return length < 0 && errno == EAGAIN ? 0 : -1;
    note->text[(size_t)length - sizeof(note->kind)] = '\0';
    return 1;
}
