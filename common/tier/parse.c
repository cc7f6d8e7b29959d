#include "tier/parse.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/message.h"
#include "policy/file.h"
#include "policy/types.h"
#include "tier/handover.h"

struct request {
    const struct tool *tool;
    const struct command_line *line;
    struct policy_file *files; /* one for each argument; empty unless that is --policy */
    enum tier tier;
    bool tier_is_given; /* on the command line */
};

static bool is_tier_option(const struct argument *argument)
{
    return argument->option->type == &tier_type;
}

/* Reads each file once, since it may be a pipe, and finds the tier, which decides
 * the valid keys. */
static struct request read_request(const struct tool *tool, const struct command_line *line)
{
    struct request request = {
        .tool = tool, .line = line, .files = xcalloc(line->count + 1, sizeof(*request.files))};
    struct error error;

    for (size_t i = 0; i < line->count; i++)
        if (line->arguments[i].option->type == &policy_file_type &&
            policy_read(&request.files[i], line->arguments[i].text, &request.tier, &error) < 0)
            cli_misuse(tool, "--policy: %s", error.text);
    for (size_t i = 0; i < line->count; i++) {
        if (!is_tier_option(&line->arguments[i]))
            continue;
        if (tier_type.parse(&request.tier, &line->arguments[i], &error) < 0)
            cli_misuse(tool, "--tier: %s", error.text);
        request.tier_is_given = true;
    }
    return request;
}

static void refuse_foreign_options(const struct request *request)
{
    struct error error;

    for (size_t i = 0; i < request->line->count; i++) {
        const char *name = request->line->arguments[i].option->name;
        const struct policy_file *file = &request->files[i];

        if (name && tier_check_option(request->tier, name, &error) < 0)
            cli_misuse(request->tool, "--%s: %s", name, error.text);
        for (size_t j = 0; file->root && j < file->root->count; j++) {
            const struct json *member = &file->root->items[j];

            if (tier_check_option(request->tier, member->key, &error) < 0)
                cli_misuse(request->tool, "--policy: %s: line %u: '%s': %s", file->path,
                           member->line, member->key, error.text);
        }
    }
}

static _Noreturn void give_up(const struct tool *tool, const struct error *error)
{
    say("%s", error->text);
    cli_exit(tool, tool->failure_status);
}

static _Noreturn void print_policy(const struct tool *tool, const struct policy *policy)
{
    const struct tool options = tier_options(policy->tier);
    struct error error;
    char *document = policy_format(&options, policy, &error);

    if (!document)
        give_up(tool, &error);
    fputs(document, stdout);
    free(document);
    cli_exit(tool, EXIT_SUCCESS);
}

static void fill(const struct request *request, union any_policy *settings)
{
    const struct command_line *line = request->line;
    const struct tool options = tier_options(request->tier);
    struct policy *policy = &settings->policy;
    struct error error;
    bool print = false;

    refuse_foreign_options(request);
    memset(settings, 0, sizeof(*settings));
    policy->kill_after.value = DEFAULT_KILL_AFTER;
    policy->pids.value = DEFAULT_PIDS;
    policy->disk.value = DEFAULT_DISK;
    policy->log_size.value = DEFAULT_LOG_SIZE;
    policy->command = line->operands;
    for (size_t i = 0; i < line->count; i++) {
        struct policy_file *file = &request->files[i];

        print = print || line->arguments[i].option->type == &print_policy_type;
        if (file->root && policy_apply(&options, file, policy, &error) < 0)
            cli_misuse(request->tool, "--policy: %s", error.text);
        policy_file_free(file);
    }
    free(request->files);
    cli_apply(request->tool, line, settings);
    policy->tier = request->tier;
    if (policy->container.root) {
        policy->pids.value = policy->pids.given ? policy->pids.value : 0;
        policy->disk.value = policy->disk.given ? policy->disk.value : 0;
    }
    if (print)
        print_policy(request->tool, policy);
}

void policy_gather(const struct tool *tool, const struct command_line *line,
                   union any_policy *settings)
{
    const struct request request = read_request(tool, line);

    fill(&request, settings);
}

void policy_gather_max_policy(const struct tool *tool, const struct command_line *line,
                              union any_policy *settings)
{
    struct request request = read_request(tool, line);
    enum tier weakest = request.tier;

    if (!tier_is_native(weakest))
        cli_misuse(tool, "--tier: this tool serves the process, gvisor and vm tiers");
    request.tier = TIER_VM;
    fill(&request, settings);
    settings->policy.tier = weakest;
}

void runner_parse(const struct tool *tool, char **argv, enum tier own, union any_policy *settings)
{
    struct command_line line = cli_scan(tool, argv);
    struct request request = read_request(tool, &line);
    struct error error;

    if (own != TIER_PROCESS && request.tier_is_given && request.tier != own)
        cli_misuse(tool, "--tier: this tool runs the %s tier; for %s use sbx-run --tier %s",
                   tier_name(own), tier_name(request.tier), tier_name(request.tier));
    if (own != TIER_PROCESS)
        request.tier = own;
    if (request.tier != own) {
        refuse_foreign_options(&request);
        hand_over(request.tier, &line, request.files, &error);
        give_up(tool, &error);
    }
    fill(&request, settings);
    free(line.arguments);
    if (!settings->policy.command[0] && !settings->policy.image && !settings->policy.detach)
        cli_misuse(tool, "no command given");
}
