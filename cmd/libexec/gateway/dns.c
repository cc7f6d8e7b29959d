/* The messages of RFC 1035, section 4.1. */
#include <arpa/nameser.h>
#include <resolv.h>

#include "gateway.h"

bool dns_parse(const unsigned char *message, size_t length, struct question *question)
{
    char name[NS_MAXDNAME];
    struct error ignored;
    HEADER header;

    if (length < sizeof(header))
        return false;
    memcpy(&header, message, sizeof(header));
    const int size =
        dn_expand(message, message + length, message + sizeof(header), name, sizeof(name));

    if (header.qr || header.opcode != ns_o_query || ntohs(header.qdcount) != 1 || size < 0 ||
        size > NS_MAXCDNAME || sizeof(header) + (size_t)size + NS_QFIXEDSZ > length)
        return false;
    const unsigned char *fixed = message + sizeof(header) + size;
    const bool is_internet = (fixed[2] << 8 | fixed[3]) == ns_c_in;
    const int type = fixed[0] << 8 | fixed[1];

    if (endpoint_parse(name, &question->host, &ignored) < 0 || question->host.is_ip ||
        question->host.port)
        question->host = (struct endpoint){0};
    question->wants_four = is_internet && type == ns_t_a;
    question->length = (size_t)(fixed + NS_QFIXEDSZ - message);
    return true;
}

size_t dns_answer(unsigned char *message, const struct question *question, int code,
                  const struct in6_addr *ip)
{
    /* A pointer to the question's name; the type and class; no time to live, since a rule may go.
     */
    static const unsigned char record[] = {
        NS_CMPRSFLGS, NS_HFIXEDSZ, 0, ns_t_a, 0, ns_c_in, 0, 0, 0, 0, 0, NS_INADDRSZ};
    unsigned char *end = message + question->length;
    HEADER asked;

    memcpy(&asked, message, sizeof(asked));
    const HEADER header = {.id = asked.id,
                           .rd = asked.rd,
                           .qr = 1,
                           .aa = 1,
                           .ra = 1,
                           .rcode = code & 0xf,
                           .qdcount = htons(1),
                           .ancount = htons(ip != NULL)};

    memcpy(message, &header, sizeof(header));
    if (ip)
        end = mempcpy(mempcpy(end, record, sizeof(record)), &ip->s6_addr32[3], NS_INADDRSZ);
    return (size_t)(end - message);
}
