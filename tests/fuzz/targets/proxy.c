/* A client's request to the proxy and, after a form feed, the server's answer. Each peer is a file:
 * what it says is already in the stream's buffer, and what it is told stays to be checked. */
#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>
#include <unistd.h>

#include "../../../cmd/libexec/gateway/gateway.h"
#include "../fuzz.h"

static struct connection connection;
static struct endpoint dialled;
static bool is_direct;

int pretend_to_dial(const struct endpoint *target, const struct upstream *upstream,
                    struct refusal *refusal) STANDS_IN_FOR(dial);
void relay_in_turn(struct connection *both, flow *outward, flow *inward)
    STANDS_IN_FOR(connection_relay);

int pretend_to_dial(const struct endpoint *target, const struct upstream *upstream,
                    struct refusal *refusal)
{
    if (!rules_allow(&settings.rules, target))
        return refuse(refusal, 403, "no");
    dialled = *target;
    is_direct = !upstream;
    return scratch_file("", 0);
}

void relay_in_turn(struct connection *both, flow *outward, flow *inward)
{
    outward(&both->inside, both->outside.fd, both->context);
    delivery_end();
    inward(&both->outside, both->inside.fd, both->context);
}

static void set_up(void)
{
    static const char *const rules[] = {"a.test",    "*.b.test",      "a.test:8",
                                        "192.0.2.1", "[2001:db8::1]", NULL};
    struct error error;

    setenv("http_proxy", "http://me:secret@proxy.test:1", true);
    setenv("https_proxy", "http://proxy.test:1", true);
    setenv("no_proxy", "a.test,192.0.2.1", true);
    require(rules_parse((char *const *)rules, &settings.rules, &error) == 0);
    require(upstreams_read(&settings.upstreams, &error) == 0);
}

static void fill(struct stream *stream, const char *data, size_t size)
{
    stream->start = 0;
    stream->end = MIN(size, STREAM_BUFFER);
    memcpy(stream->data, data, stream->end);
}

static bool names_dialled_host(const char *text)
{
    struct endpoint named;
    struct error error;

    return endpoint_parse(text, &named, &error) == 0 && streq(named.host, dialled.host);
}

/* The server gets one request, for the host that was checked. */
static void check_request(struct stream *sent)
{
    AUTO(head_free) struct head head = {0};
    AUTO_CLOSE int sink = scratch_file("", 0);
    unsigned hosts = 0;
    struct body body;

    /* The proxy's own fields may take it past the limit. */
    if (head_read(sent, &head, NEVER) < 0) {
        require(head.count == MOST_FIELDS);
        return;
    }
    for (const struct field *field = head.fields; field < head.fields + head.count; field++) {
        if (strcasecmp(field->name, "Host") == 0)
            require(!hosts++ && names_dialled_host(field->value));
        require(!is_direct || strcasecmp(field->name, "Proxy-Authorization") != 0);
    }
    require(hosts && body_find(&head, &body) == 0);
    /* The reader of chunks leaves the last line end. */
    if (body_copy(sent, sink, &body) == 0)
        require(stream_fill(sent, NEVER) < 0 && sent->end == (body.chunked ? strlen("\r\n") : 0));
}

static void check_tunnel(struct stream *sent)
{
    char name[LONGEST_HOST + 1];

    if (!is_direct || stream_fill(sent, NEVER) < 0)
        return;
    enum hello hello = hello_parse(sent->data, sent->end, name);

    require(hello == HELLO_NOT_TLS ||
            (hello == HELLO_WHOLE && (*name ? names_dialled_host(name) : dialled.is_ip)));
}

static void run(const char *data, size_t size)
{
    const char *end = data + size, *answer = memchr(data, '\f', size) ?: end;
    struct stream *server = &connection.outside;

    fill(&connection.inside, data, (size_t)(answer - data));
    answer += answer < end;
    fill(server, answer, (size_t)(end - answer));
    connection.inside.fd = scratch_file("", 0);
    server->fd = -1;
    proxy_serve(&connection, 0);
    close(connection.inside.fd);
    if (server->fd < 0)
        return;
    server->start = server->end = 0;
    require(lseek(server->fd, 0, SEEK_SET) == 0);
    (after_prefix(data + strspn(data, "\r\n"), "CONNECT ") ? check_tunnel : check_request)(server);
    close(server->fd);
}

const struct target proxy_target = {.name = "proxy", .run = run, .set_up = set_up};
