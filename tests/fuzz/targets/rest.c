/* A connection to sbx-api, up to where a tool would be started. */
#include "../fuzz.h"
#include "cmd/server/api/api.h"

static struct broker *broker;

bool know_everyone(int connection) STANDS_IN_FOR(api_is_foreign_peer);

bool know_everyone(int connection)
{
    (void)connection;
    return false;
}

static void set_up(void)
{
    broker = broker_make();
}

static struct MHD_Daemon *start(int listener)
{
    return api_start(broker, listener);
}

static void run(const char *data, size_t size)
{
    require(visit(start, NULL, data, size) != MHD_HTTP_CREATED);
}

const struct target rest_target = {.name = "rest", .run = run, .set_up = set_up, .is_json = true};
