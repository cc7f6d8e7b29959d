#include "tier/handover.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/helper.h"
#include "base/install.h"
#include "cli/table.h"
#include "engine/descriptors.h"
#include "policy/types.h"

/* A policy from a pipe cannot be read again. The jail closes the copy like any descriptor. */
static char *copy_of(const struct policy_file *file, char *const *command, struct error *error)
{
    int copy = memfd_create("policy", 0);

    /* The runner would pass the command a descriptor that it names. */
    while (copy >= 0 && descriptor_is_named(command, copy)) {
        AUTO_CLOSE int named = copy;

        copy = fcntl(named, F_DUPFD, named + 1);
    }
    if (copy >= 0 && write_all(copy, file->text, strlen(file->text)) == 0)
        return xasprintf("/dev/fd/%d", copy);
    fail_errno(error, "cannot pass on '%s'", file->path);
    return NULL;
}

static int add_argument(struct strings *words, const struct argument *argument,
                        const struct policy_file *file, char *const *command, struct error *error)
{
    /* It has been done. The next runner must not accept what may be in the file by then. */
    if (argument->option->type == &trust_type)
        return 0;
    strings_push(words, option_spelling(argument->option));
    if (!argument->text)
        return 0;
    char *text =
        file->root && !file->folder ? copy_of(file, command, error) : xstrdup(argument->text);

    if (!text)
        return -1;
    strings_push(words, text);
    return 0;
}

int hand_over(enum tier tier, const struct command_line *line, const struct policy_file *files,
              struct error *error)
{
    /* A helper program does gVisor's part of sbx-run, under that name. */
    AUTO_FREE char *runner =
        tier == TIER_GVISOR ? helper_find("run-gvisor", error) : tier_find_runner(tier, error);
    AUTO(strings_free) struct strings words = {0};

    if (!runner)
        return error_context(error, "--tier %s", tier_name(tier));
    strings_push(&words, beside_this_tool(tier_runner(tier)));
    for (size_t i = 0; i < line->count; i++)
        if (add_argument(&words, &line->arguments[i], &files[i], line->operands, error) < 0)
            return -1;
    strings_add(&words, "--");
    for (char **operand = line->operands; *operand; operand++)
        strings_add(&words, *operand);
    execv(runner, words.items);
    return fail_errno(error, "cannot run '%s'", runner);
}
