/* A connection to the front of sbx-wasm --serve and, after a form feed, what the module writes for
 * each request. This file takes the place of the front's main.c and dispatch.c. */
#include <stdlib.h>

#include "../../../cmd/libexec/wasm/frontend/frontend.h"
#include "../fuzz.h"
#include "base/text.h"

struct bounds bounds = {.workers = 1, .max_body = 1000, .max_output = 1 << 20};

static struct client *waiting;
static const char *output;
static size_t output_size;

void dispatch_tell(const struct client *client, unsigned status, const char *reason)
{
    (void)client, (void)status, (void)reason;
}

static void check_variable(const char *text)
{
    static const char *const withheld[] = {
        "HTTP_PROXY=", "HTTP_AUTHORIZATION=", "HTTP_PROXY_AUTHORIZATION="};
    size_t length = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS);

    require(length && text[length] == '=');
    for (size_t i = 0; i < COUNT(withheld); i++)
        require(!after_prefix(text, withheld[i]));
}

const char *dispatch_submit(struct client *client)
{
    struct request_header header;
    size_t size, count = 0;
    AUTO_FREE char *message = cgi_message(client, &size);

    memcpy(&header, message, sizeof(header));
    require(header.body_size <= bounds.max_body && size == sizeof(header) + header.texts_size);
    require(header.argument_count && message[sizeof(header)] == '/');
    for (const char *text = message + sizeof(header); text < message + size;
         text += strlen(text) + 1) {
        require(is_utf8(text));
        if (count++ >= header.argument_count)
            check_variable(text);
    }
    MHD_suspend_connection(client->connection);
    client_enter(client, STAGE_MODULE);
    waiting = client;
    return NULL;
}

static void answer(struct client *client)
{
    struct request *request = &client->request;
    char *copy = memcpy(xcalloc(output_size + 1, 1), output, output_size);
    struct error error;

    if (response_from_output(request, copy, output_size, &error) < 0)
        request->status = MHD_HTTP_INTERNAL_SERVER_ERROR;
    require(request->status >= 200 && request->status <= 599);
    client_drop_body(client);
    client_enter(client, STAGE_ANSWER);
    MHD_resume_connection(client->connection);
}

static void step(struct MHD_Daemon *server)
{
    require(MHD_run(server) == MHD_YES);
    if (waiting)
        answer(take_pointer(&waiting));
}

static void run(const char *data, size_t size)
{
    const char *end = data + size, *feed = memchr(data, '\f', size) ?: end;
    struct pollfd leavers[MOST_LEAVERS];

    output = feed + (feed < end);
    output_size = (size_t)(end - output);
    visit(http_start, step, data, (size_t)(feed - data));
    while (lingering_close_watch(leavers) != NEVER) {
        poll(leavers, MOST_LEAVERS, 0);
        lingering_close_step(leavers);
    }
    require(!clients_are_owed());
}

const struct target cgi_target = {.name = "cgi", .run = run};
