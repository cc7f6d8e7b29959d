/* From a profile's rules to BPF. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/schema.h"
#include "profile/compile.h"
#include "profile/profile.h"

enum {
    TREE_THRESHOLD = 32, /* libseccomp 2.5.4 cannot build a search tree of no calls */
};

/* In the order that the kernel gives to the verdicts of stacked filters. */
static bool stricter(uint32_t a, uint32_t b)
{
    return (int32_t)(a & SECCOMP_RET_ACTION_FULL) < (int32_t)(b & SECCOMP_RET_ACTION_FULL);
}

/* Of a call's rules without conditions libseccomp would keep the first, and so lose a denial
 * appended to an allow-list. Here the strictest wins. */
static void find_blanket_rules(const struct profile *profile,
                               const struct profile_rule *blankets[CALL_LIMIT])
{
    for (size_t i = 0; i < profile->count; i++) {
        const struct profile_rule *rule = &profile->rules[i], **kept = &blankets[rule->call];

        if (rule->condition_count == 0 && (!*kept || stricter(rule->action, (*kept)->action)))
            *kept = rule;
    }
}

static int add_rule(scmp_filter_ctx rules, const struct profile_rule *rule, struct error *error)
{
    int result = compiler_add(rules, rule->action, rule->call, 0, NULL);

    if (result < 0)
        return fail_at(error, rule->name, "libseccomp refuses this rule for '%s': %s",
                       rule->name->text, strerror(-result));
    return 0;
}

static int by_strictness(const void *one, const void *other)
{
    const struct profile_rule *a = *(const struct profile_rule *const *)one;
    const struct profile_rule *b = *(const struct profile_rule *const *)other;

    return stricter(b->action, a->action) - stricter(a->action, b->action) ?: (a > b) - (a < b);
}

/* Rules with conditions go straight into `program`, and the others to libseccomp. */
static int add_rules(scmp_filter_ctx rules, const struct profile *profile,
                     struct sock_fprog *program, struct error *error)
{
    const struct profile_rule *blankets[CALL_LIMIT] = {0}, *with_args[MAX_CONDITIONS];
    size_t added = 0, with_args_count = 0;

    find_blanket_rules(profile, blankets);
    for (size_t i = 0; i < profile->count; i++) {
        const struct profile_rule *rule = &profile->rules[i], *blanket = blankets[rule->call];

        /* A blanket rule that repeats the default leaves room for exceptions. */
        if (blanket && blanket->action == profile->default_action && rule->condition_count > 0)
            blanket = NULL;
        if (blanket && stricter(rule->action, blanket->action))
            return fail_at(error, rule->name,
                           "this rule for '%s' would have no effect, since line %u names the "
                           "call without 'args'",
                           rule->name->text, blanket->name->line);
        if (!blanket) {
            with_args[with_args_count++] = rule;
        } else if (rule == blanket && rule->action != profile->default_action) {
            if (add_rule(rules, rule, error) < 0)
                return -1;
            added++;
        }
    }
    if (added > TREE_THRESHOLD)
        seccomp_attr_set(rules, SCMP_FLTATR_CTL_OPTIMIZE, 2);
    qsort(with_args, with_args_count, sizeof(void *), by_strictness);
    profile_add_arg_rules(with_args, with_args_count, program);
    return 0;
}

/* The C library falls back from a new call to an old one on ENOSYS, but not on EPERM.
 * So, as in runc, calls newer than any that the profile names get ENOSYS. */
static void hide_newer_calls(const struct profile *profile, struct sock_fprog *program)
{
    int newest = 0;

    if (profile->default_action != SCMP_ACT_ERRNO(EPERM) || profile->count == 0)
        return;
    for (size_t i = 0; i < profile->count; i++)
        if (profile->rules[i].call > newest)
            newest = profile->rules[i].call;
    program_add(program, LOAD(nr));
    program_add(program, JUMP(BPF_JGT, (uint32_t)newest, 0, 1));
    program_add(program, RETURN(SCMP_ACT_ERRNO(ENOSYS)));
}

static int compile(const struct profile *profile, struct sock_fprog *program, struct error *error)
{
    AUTO(compiler_free) scmp_filter_ctx rules = compiler_start(profile->default_action, error);

    if (!rules)
        return -1;
    if (profile->flags)
        program_add(program, STATEMENT(FILTER_FLAGS_CODE, profile->flags));
    hide_newer_calls(profile, program);
    if (add_rules(rules, profile, program, error) < 0)
        return -1;
    return compiler_finish(rules, program, error);
}

int profile_compile(const struct json *document, uint64_t capabilities, struct sock_fprog *filter,
                    struct error *error)
{
    AUTO(profile_free) struct profile profile = {0};
    struct sock_fprog program = {0};

    if (profile_read(document, capabilities, &profile, error) < 0 ||
        compile(&profile, &program, error) < 0) {
        free(program.filter);
        return -1;
    }
    *filter = program;
    return 0;
}
