/* A query for the gateway's name server. */
#include <arpa/nameser.h>
#include <sys/param.h>

#include "../../../cmd/libexec/gateway/gateway.h"
#include "../fuzz.h"
#include "net/divert.h"

static void run(const char *data, size_t size)
{
    const size_t length = MIN(size, NS_PACKETSZ);
    const struct in6_addr ip = made_up_address(size);
    AUTO_FREE unsigned char *exact = memcpy(xcalloc(length + !length, 1), data, length);
    AUTO_FREE unsigned char *message = memcpy(xcalloc(NS_PACKETSZ, 1), data, length);
    struct question question;
    struct endpoint again;
    struct error error;

    if (!dns_parse(exact, length, &question))
        return;
    require(question.length <= length && !question.host.is_ip && !question.host.port);
    require(!*question.host.host || (endpoint_parse(question.host.host, &again, &error) == 0 &&
                                     endpoints_equal(&again, &question.host)));
    /* The answer repeats the question, and is not taken for one. */
    require(dns_answer(message, &question, ns_r_noerror, &ip) <= NS_PACKETSZ);
    require(memcmp(message + NS_HFIXEDSZ, exact + NS_HFIXEDSZ, question.length - NS_HFIXEDSZ) == 0);
    require(!dns_parse(message, NS_PACKETSZ, &question));
}

const struct target dns_target = {.name = "dns", .run = run};
