/* An MCP client's lines, up to where a tool would be started. */
#include <errno.h>
#include <semaphore.h>

#include "../fuzz.h"
#include "cmd/server/mcp/mcp.h"
#include "cmd/server/operations.h"

static struct broker *broker;
static unsigned replies, admitted;
static sem_t dismissed;

void check_reply(struct json_writer *json) STANDS_IN_FOR(mcp_send);
int admit(struct error *error) STANDS_IN_FOR(call_admit);
void dismiss(void) STANDS_IN_FOR(call_dismiss);

void check_reply(struct json_writer *json)
{
    AUTO_FREE char *line = json_finish(json);
    struct error error;
    AUTO(json_free) struct json *reply = json_parse(line, strlen(line), &error);

    require(reply && json_member(reply, "id") && strchr(line, '\n') == strchr(line, '\0') - 1);
    require(!json_member(reply, "result") != !json_member(reply, "error"));
    replies++;
}

int admit(struct error *error)
{
    (void)error;
    admitted++;
    return 0;
}

void dismiss(void)
{
    sem_post(&dismissed);
}

static void set_up(void)
{
    broker = broker_make();
    sem_init(&dismissed, false, 0);
}

/* A client waits for the answer to a request, and expects none to a notification. */
static void take(const char *line, size_t length)
{
    struct error error;
    AUTO(json_free) struct json *request = json_parse(line, length, &error);

    replies = admitted = 0;
    mcp_take(broker, line, length, true);
    if (admitted)
        TEMP_FAILURE_RETRY(sem_wait(&dismissed));
    if (!request || (json_member(request, "id") && json_member(request, "method")))
        require(replies == 1);
    require(replies <= 1);
}

static void run(const char *data, size_t size)
{
    for (const char *end = data + size, *stop; data < end; data = stop + 1) {
        stop = memchr(data, '\n', (size_t)(end - data)) ?: end;
        take(data, (size_t)(stop - data));
    }
}

const struct target mcp_target = {.name = "mcp", .run = run, .set_up = set_up, .is_json = true};
