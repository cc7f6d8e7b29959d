/* The ClientHello of RFC 8446, section 4.1.2, and the server name of RFC 6066. */
#include <sys/param.h>

#include "gateway.h"

enum { FIRST_RECORD_TYPE = 20, RECORD_HANDSHAKE = 22, LAST_RECORD_TYPE = 24, RECORD_HEADER = 5 };
enum { CLIENT_HELLO = 1, MESSAGE_HEADER = 4, LONGEST_HELLO = 32 << 10 };
enum { VERSION_AND_RANDOM = 2 + 32, EXTENSION_SERVER_NAME = 0, HOST_NAME = 0 };

/* Reading past the end gives nothing, and sets `*bad`. */
struct bytes {
    const unsigned char *at;
    size_t left;
    bool *bad;
};

static struct bytes take(struct bytes *from, size_t count)
{
    struct bytes part = {from->at, MIN(count, from->left), from->bad};

    *from->bad |= count > from->left;
    from->at += part.left;
    from->left -= part.left;
    return part;
}

static size_t take_number(struct bytes *from, size_t width)
{
    struct bytes digits = take(from, width);
    size_t number = 0;

    for (size_t i = 0; i < digits.left; i++)
        number = number << 8 | digits.at[i];
    return number;
}

static struct bytes take_vector(struct bytes *from, size_t width)
{
    return take(from, take_number(from, width));
}

/* Refuses a second name, since the server might choose the one that was not checked. */
static void read_name(struct bytes extension, char name[LONGEST_HOST + 1])
{
    struct bytes list = take_vector(&extension, 2);
    bool is_host = take_number(&list, 1) == HOST_NAME;
    struct bytes text = take_vector(&list, 2);

    if (*name || !is_host || extension.left || list.left || !text.left ||
        text.left > LONGEST_HOST || memchr(text.at, '\0', text.left))
        *extension.bad = true;
    else
        *(char *)mempcpy(name, text.at, text.left) = '\0';
}

static enum hello read_message(const unsigned char *message, size_t length,
                               char name[LONGEST_HOST + 1])
{
    bool bad = false;
    struct bytes hello = {message, length, &bad};

    take(&hello, VERSION_AND_RANDOM);
    take_vector(&hello, 1); /* the session */
    take_vector(&hello, 2); /* ciphers */
    take_vector(&hello, 1); /* compression */
    struct bytes extensions = hello.left ? take_vector(&hello, 2) : hello;

    while (extensions.left) {
        size_t type = take_number(&extensions, 2);
        struct bytes extension = take_vector(&extensions, 2);

        if (type == EXTENSION_SERVER_NAME)
            read_name(extension, name);
    }
    return bad || hello.left ? HELLO_BAD : HELLO_WHOLE;
}

enum hello hello_parse(const char *data, size_t length, char name[LONGEST_HOST + 1])
{
    unsigned char message[MESSAGE_HEADER + LONGEST_HELLO];
    bool is_cut = false;
    struct bytes records = {(const unsigned char *)data, length, &is_cut};
    size_t gathered = 0;

    *name = '\0';
    if (length && (*records.at < FIRST_RECORD_TYPE || *records.at > LAST_RECORD_TYPE))
        return HELLO_NOT_TLS;
    /* The message may be spread over any number of records. */
    while (records.left >= RECORD_HEADER) {
        size_t type = take_number(&records, 1);

        take(&records, 2);
        struct bytes record = take_vector(&records, 2);

        if (is_cut)
            break;
        if (type != RECORD_HANDSHAKE || !record.left || record.left > sizeof(message) - gathered)
            return HELLO_BAD;
        memcpy(message + gathered, record.at, record.left);
        gathered += record.left;
        if (gathered < MESSAGE_HEADER)
            continue;
        size_t size = (size_t)message[1] << 16 | (size_t)message[2] << 8 | message[3];

        if (*message != CLIENT_HELLO || size > LONGEST_HELLO || gathered > MESSAGE_HEADER + size)
            return HELLO_BAD;
        if (gathered == MESSAGE_HEADER + size)
            return read_message(message + MESSAGE_HEADER, size, name);
    }
    return HELLO_PARTIAL;
}
