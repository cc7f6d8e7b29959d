/* A connection carries only one request or tunnel, so no second request can skip the checks. */
#include <errno.h>
#include <nettle/base64.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/socket.h>

#include "base/denial-event.h"
#include "base/file.h"
#include "gateway.h"
#include "net/listeners.h"

/* For a client to finish a head or a ClientHello, and for the caller's proxy to open a tunnel. */
#define CLIENT_TIMEOUT (10 * SECOND)
#define UPSTREAM_TIMEOUT (60 * SECOND)

struct request {
    struct head head;
    struct endpoint target;
    bool is_tunnel;
    char *authority; /* as the Host field is to have it */
    const char *path;
    struct body body;
};

static void request_free(struct request *request)
{
    head_free(&request->head);
    free(request->authority);
}

/* Many clients show only the status line of an answer to CONNECT, so the reason goes there too. */
static void send_refusal(int to, const struct refusal *refusal)
{
    AUTO_FREE char *text =
        xasprintf("HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\n"
                  "Content-Length: %zu\r\nConnection: close\r\n\r\n%s\n",
                  refusal->status, refusal->text, strlen(refusal->text) + 1, refusal->text);

    write_all(to, text, strlen(text));
}

static int read_target(struct request *request, struct refusal *refusal)
{
    const char *url = request->head.words[1];
    struct error ignored;

    if (!request->is_tunnel && strncasecmp(url, "http://", strlen("http://")) != 0)
        return refuse(refusal, 400, "sbx's proxy takes an http:// URL, or CONNECT");
    url += request->is_tunnel ? 0 : strlen("http://");
    request->path = url + (request->is_tunnel ? strlen(url) : strcspn(url, "/?"));
    AUTO_FREE char *authority = xstrndup(url, (size_t)(request->path - url));
    const char *at = request->is_tunnel ? NULL : strrchr(authority, '@');

    if (strchr(url, '\t') ||
        endpoint_parse(at ? at + 1 : authority, &request->target, &ignored) < 0 ||
        (request->is_tunnel && !request->target.port))
        return refuse(refusal, 400, "the request names no valid host and port");
    request->authority = endpoint_format(&request->target);
    request->target.port = request->target.port ?: 80;
    return 0;
}

static int read_request(struct stream *client, struct request *request, struct refusal *refusal)
{
    char *const *words = request->head.words;

    if (head_read(client, &request->head, deadline_in(CLIENT_TIMEOUT)) < 0) {
        if (errno == ETIMEDOUT)
            return refuse(refusal, 408, "the request took too long");
        return errno == EMSGSIZE ? refuse(refusal, 431, "the request's head is too large")
                                 : refuse(refusal, 400, "the request is malformed");
    }
    if (!streq(words[2], "HTTP/1.1") && !streq(words[2], "HTTP/1.0"))
        return refuse(refusal, 400, "sbx's proxy speaks HTTP/1.0 and HTTP/1.1");
    request->is_tunnel = streq(words[0], "CONNECT");
    if (words[0][strspn(words[0], "ABCDEFGHIJKLMNOPQRSTUVWXYZ-")] ||
        (!request->is_tunnel && body_find(&request->head, &request->body) < 0))
        return refuse(refusal, 400, "the request is malformed");
    return read_target(request, refusal);
}

/* The whole Proxy-Authorization line, or "". */
static char *authorization_for(const struct upstream *upstream)
{
    const char *text = upstream ? upstream->credentials : NULL;

    if (!text)
        return xstrdup("");
    AUTO_FREE char *encoded = xcalloc(BASE64_ENCODE_RAW_LENGTH(strlen(text)) + 1, 1);

    base64_encode_raw(encoded, strlen(text), (const uint8_t *)text);
    return xasprintf("Proxy-Authorization: Basic %s\r\n", encoded);
}

static int send_head(int to, const struct request *request, const struct upstream *upstream)
{
    AUTO_FREE char *authorization = authorization_for(upstream);
    AUTO_FREE char *start = xasprintf("%s %s%s%s%s %s\r\nHost: %s\r\n%s", request->head.words[0],
                                      upstream ? "http://" : "", upstream ? request->authority : "",
                                      *request->path == '/' ? "" : "/", request->path,
                                      request->head.words[2], request->authority, authorization);

    return head_send(to, start, &request->head);
}

static int send_body(struct stream *client, int server, void *context)
{
    const struct request *request = context;

    /* Closing with a further request unread would reset the connection, answer and all. */
    return body_copy(client, server, &request->body) < 0 ? -1 : stream_copy(client, -1, UNTIL_END);
}

static int pass_response(struct stream *server, int client, void *context)
{
    AUTO(head_free) struct head head = {0};
    struct refusal refusal;

    (void)context;
    while (head_read(server, &head, NEVER) == 0 && after_prefix(head.words[0], "HTTP/1.")) {
        AUTO_FREE char *start =
            xasprintf("%s %s %s\r\n", head.words[0], head.words[1], head.words[2]);

        if (*head.words[1] != '1')
            return head_send(client, start, &head) < 0 ? -1
                                                       : stream_copy(server, client, UNTIL_END);
        if (streq(head.words[1], "100") && dprintf(client, "%s\r\n", start) < 0)
            return -1;
    }
    refuse(&refusal, 502, "the server gave no valid answer");
    send_refusal(client, &refusal);
    errno = EBADMSG;
    return -1;
}

static int open_tunnel_through(const struct upstream *upstream, struct stream *server,
                               const struct request *request, struct refusal *refusal)
{
    AUTO_FREE char *authorization = authorization_for(upstream);
    AUTO(head_free) struct head head = {0};

    if (dprintf(server->fd, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", request->authority,
                request->authority, authorization) < 0 ||
        head_read(server, &head, deadline_in(UPSTREAM_TIMEOUT)) < 0)
        return refuse(refusal, 502, "the caller's proxy gave no valid answer");
    if (*head.words[1] != '2')
        return refuse(refusal, 502, "the caller's proxy answered %ld",
                      strtol(head.words[1], NULL, 10));
    return 0;
}

/* Servers share addresses and route by the TLS server name, so it must match the allowed host. */
static bool name_matches(const char *name, const struct endpoint *target)
{
    struct endpoint named;
    struct error ignored;

    if (!*name)
        return target->is_ip;
    return endpoint_parse(name, &named, &ignored) == 0 && !named.port &&
           streq(named.host, target->host);
}

static int pass_hello(struct stream *client, int server, void *context)
{
    static const char access_denied[] = {21, 3, 3, 0, 2, 2, 49};
    const struct endpoint *target = &((const struct request *)context)->target;
    char name[LONGEST_HOST + 1];

    /* In some protocols the server speaks first, so the first byte may take any time. */
    if (client->start == client->end && stream_fill(client, NEVER) < 0)
        return errno == EPIPE ? 0 : -1;
    usec_t deadline = deadline_in(CLIENT_TIMEOUT);
    enum hello hello;

    do
        hello = hello_parse(client->data + client->start, client->end - client->start, name);
    while (hello == HELLO_PARTIAL && stream_fill(client, deadline) == 0);

    if (hello == HELLO_NOT_TLS || (hello == HELLO_WHOLE && name_matches(name, target)))
        return stream_copy(client, server, UNTIL_END);
    AUTO_FREE char *text = xasprintf("%s:%u", *name ? name : target->host, target->port);

    denial_event_send(GATEWAY_FD_CONTROL, DENIED_SERVER_NAME, text);
    write_all(client->fd, access_denied, sizeof(access_denied));
    return -1;
}

static int serve(struct connection *connection, struct refusal *refusal)
{
    AUTO(request_free) struct request request = {0};
    struct stream *client = &connection->inside, *server = &connection->outside;

    if (read_request(client, &request, refusal) < 0)
        return -1;
    const struct upstream *upstream =
        upstreams_choose(&settings.upstreams, &request.target, request.is_tunnel);

    server->fd = dial(&request.target, upstream, refusal);
    if (server->fd < 0 || (request.is_tunnel && upstream &&
                           open_tunnel_through(upstream, server, &request, refusal) < 0))
        return -1;
    if (!request.is_tunnel && send_head(server->fd, &request, upstream) < 0)
        return refuse(refusal, 502, "cannot send the request: %s", strerror(errno));
    if (request.is_tunnel && dprintf(client->fd, "HTTP/1.1 200 Connection established\r\n\r\n") < 0)
        return 0;
    connection->context = &request;
    delivery_begin();
    if (request.is_tunnel)
        connection_relay(connection, pass_hello, flow_unchanged);
    else
        connection_relay(connection, send_body, pass_response);
    connection->context = NULL;
    return 0;
}

void proxy_serve(struct connection *connection, uint16_t unused)
{
    struct stream *client = &connection->inside;
    struct refusal refusal;

    (void)unused;
    if (serve(connection, &refusal) == 0)
        return;
    send_refusal(client->fd, &refusal);
    shutdown(client->fd, SHUT_WR);
    /* Drain the input, or a client that is still sending would get a reset, not the refusal. */
    usec_t deadline = deadline_in(2 * SECOND);

    do
        client->start = client->end;
    while (stream_fill(client, deadline) == 0);
}
