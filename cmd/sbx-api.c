/* sbx-api: sandboxes for a program, over REST. */
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/message.h"
#include "cli/types.h"
#include "cmd/server/api/api.h"
#include "policy/types.h"

enum { KEPT_OUTPUT = 1 << 20 };

struct settings {
    struct broker broker;
    char *socket;
};

static const struct cli_option options[] = {
    {"socket", 0, "PATH", &path_type, offsetof(struct settings, socket),
     .help = "listen on a Unix socket there, for its owner only", .complete = COMPLETE_FILE},
    {"all-sandboxes", 0, NULL, &flag_type, offsetof(struct settings, broker.opens_others),
     .help = "let clients see and use your other sandboxes too",
     .details = "The maximum policy does not apply to them."},
    {0},
};

/* The label is the same after a restart, however the socket's path is spelled. */
static char *label_of(const char *socket)
{
    AUTO_FREE char *real = realpath(socket, NULL);
    AUTO_FREE char *text = text_percent_encode(real ?: socket);

    return xasprintf(SERVER_LABEL "=%s", text);
}

static int run(char **argv)
{
    static struct settings settings;
    struct error error;

    broker_start(&settings.broker, argv, KEPT_OUTPUT);
    if (!settings.socket)
        cli_misuse(&this_tool, "--socket is missing");
    broker_protect(&settings.broker, settings.socket);
    int listener = api_listen(settings.socket, &error), result = listener;

    if (listener >= 0) {
        settings.broker.label = label_of(settings.socket);
        result = api_serve(&settings.broker, listener, &error);
        unlink(settings.socket);
    }
    if (result < 0)
        say("%s", error.text);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static const struct option_group group = {.title = "Server", .options = options};
static const struct option_group *const groups[] = {&group, &broker_options, NULL};
static const struct option_group *const max_policy[] = {RUNNER_GROUPS, &vm_options, NULL};

static const struct example examples[] = {
    {"Serve sandboxes of at most 1 GiB, which end when they are idle",
     "sbx-api --socket ~/sbx.sock --no-cwd -m 1G --idle-timeout 10m"},
    {"Run a command through it",
     "curl --unix-socket ~/sbx.sock http://sbx/v1/run -d '{\"command\": \"id\"}'"},
    {"Take the maximum policy from a file", "sbx-api --socket ~/sbx.sock --policy max.json"},
    {0},
};

const struct tool this_tool = {
    .name = "sbx-api",
    .synopsis = "--socket PATH [OPTION]... [RUNNER-OPTION]...",
    .summary = "Serve sandboxes over REST, on a Unix socket. They outlast the server, and the "
               "other tools see them too.",
    .groups = groups,
    .unlisted = max_policy,
    .examples = examples,
    .failure_status = EXIT_FAILURE,
    .run = run,
};
