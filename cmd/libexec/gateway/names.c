/* An allowed name gets an address that is made up for it, and by which a connection shows what it
 * is for. No query goes any further, so none can carry data out. */
#include <arpa/nameser.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/denial-event.h"
#include "gateway.h"
#include "net/divert.h"
#include "net/listeners.h"

struct name {
    char *text;
    struct in6_addr ip;
};

/* An address is never used again: a client may remember it for any time. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct strings texts; /* by the number of their address */
static void *names;          /* for tsearch() */

static int compare(const void *one, const void *other)
{
    return strcmp(((const struct name *)one)->text, ((const struct name *)other)->text);
}

/* NULL if all addresses are taken. */
static const struct in6_addr *address_for(char *text)
{
    pthread_mutex_lock(&lock);
    struct name **found = tfind(&(struct name){.text = text}, &names, compare);

    if (!found && texts.count < MADE_UP_COUNT) {
        struct name *name = xcalloc(1, sizeof(*name));

        *name = (struct name){xstrdup(text), made_up_address(texts.count)};
        strings_push(&texts, name->text);
        found = tsearch(name, &names, compare);
    }
    const struct in6_addr *ip = found ? &(*found)->ip : NULL;

    pthread_mutex_unlock(&lock);
    return ip;
}

void names_restore(struct endpoint *target)
{
    const size_t number = made_up_number(&target->ip);

    pthread_mutex_lock(&lock);
    if (number < texts.count) {
        *target = (struct endpoint){.port = target->port};
        memcpy(target->host, texts.items[number], strlen(texts.items[number]));
    }
    pthread_mutex_unlock(&lock);
}

size_t names_answer(unsigned char *message, size_t length)
{
    struct question question;

    if (!dns_parse(message, length, &question))
        return 0;
    if (*question.host.host && is_allowed_host(&question.host)) {
        const struct in6_addr *ip = question.wants_four ? address_for(question.host.host) : NULL;

        return dns_answer(message, &question,
                          question.wants_four && !ip ? ns_r_servfail : ns_r_noerror, ip);
    }
    if (settings.has_nat)
        return 0;
    /* Clients ask for both kinds of address, and one report is enough. */
    if (*question.host.host && question.wants_four)
        denial_event_send(GATEWAY_FD_CONTROL, DENIED_LOOKUP, question.host.host);
    return dns_answer(message, &question, ns_r_nxdomain, NULL);
}

void names_serve_socket(int socket)
{
    for (struct name_message query; name_message_receive(socket, &query) == 0;) {
        query.length = (uint32_t)names_answer(query.data, query.length);
        name_message_send(socket, &query);
    }
}

void names_serve_guest(struct stream *guest)
{
    struct name_message query;

    while (stream_await(guest, sizeof(query), NEVER) == 0) {
        memcpy(&query, guest->data + guest->start, sizeof(query));
        guest->start += sizeof(query);
        if (query.length > sizeof(query.data))
            return;
        query.length = (uint32_t)names_answer(query.data, query.length);
        if (stream_send(guest, &query, sizeof(query)) < 0)
            return;
    }
}
