#include "net/divert.h"

#define FIRST_MADE_UP (UINT32_C(198) << 24 | 18 << 16 | 1)

struct in6_addr made_up_address(size_t number)
{
    return ip_mapped((struct in_addr){htonl(FIRST_MADE_UP + (uint32_t)number)});
}

size_t made_up_number(const struct in6_addr *ip)
{
    return IN6_IS_ADDR_V4MAPPED(ip) ? (uint32_t)(ntohl(ip->s6_addr32[3]) - FIRST_MADE_UP)
                                    : MADE_UP_COUNT;
}

int name_message_receive(int socket, struct name_message *message)
{
    *message = (struct name_message){0};
    const ssize_t length =
        recvfrom(socket, message->data, sizeof(message->data), 0,
                 (struct sockaddr *)&message->client, &(socklen_t){sizeof(message->client)});

    message->length = length < 0 ? 0 : (uint32_t)length;
    return length < 0 ? -1 : 0;
}

void name_message_send(int socket, const struct name_message *message)
{
    if (message->length && message->length <= sizeof(message->data))
        sendto(socket, message->data, message->length, MSG_DONTWAIT,
               (const struct sockaddr *)&message->client, sizeof(message->client));
}
