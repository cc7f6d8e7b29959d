#include <stdio.h>
#include <stdlib.h>

#include "cli/message.h"
#include "cli/parse.h"
#include "policy/file.h"
#include "policy/options.h"
#include "policy/types.h"

static _Noreturn void print_policy(const struct tool *tool, const struct policy *policy)
{
    struct error error;
    char *document = policy_format(tool, policy, &error);

    if (!document) {
        say("%s", error.text);
        cli_exit(tool, error.status);
    }
    fputs(document, stdout);
    free(document);
    cli_exit(tool, EXIT_SUCCESS);
}

void policy_parse(const struct tool *tool, char **argv, struct policy *policy)
{
    struct command_line line = cli_scan(tool, argv);
    struct error error;
    bool print = false;

    *policy = (struct policy){
        .kill_after.value = DEFAULT_KILL_AFTER,
        .pids.value = DEFAULT_PIDS,
        .disk.value = DEFAULT_DISK,
        .command = line.operands,
    };
    for (size_t i = 0; i < line.count; i++) {
        const struct argument *argument = &line.arguments[i];

        print = print || argument->option->type == &print_policy_type;
        if (argument->option->type == &policy_file_type &&
            policy_load(tool, argument->text, policy, &error) < 0)
            cli_misuse(tool, "--policy: %s", error.text);
    }
    cli_apply(tool, &line, policy);
    free(line.arguments);
    if (print)
        print_policy(tool, policy);
    if (!policy->command[0])
        cli_misuse(tool, "no command given");
}
