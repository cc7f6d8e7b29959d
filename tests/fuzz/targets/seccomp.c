/* A seccomp profile. Its compiled filter must do what its rules say, and is never loaded. */
#include <stdlib.h>

#include "../fuzz.h"
#include "core/seccomp/filter.h"
#include "core/seccomp/program.h"
#include "profile/compile.h"
#include "profile/profile.h"

enum { CAPABILITIES = 1 };

static bool holds(const struct scmp_arg_cmp *condition, const struct seccomp_data *call)
{
    uint64_t value = call->args[condition->arg], datum = condition->datum_a;

    switch (condition->op) {
    case SCMP_CMP_NE:
        return value != datum;
    case SCMP_CMP_LT:
        return value < datum;
    case SCMP_CMP_LE:
        return value <= datum;
    case SCMP_CMP_GE:
        return value >= datum;
    case SCMP_CMP_GT:
        return value > datum;
    case SCMP_CMP_MASKED_EQ:
        return (value & datum) == (condition->datum_b & datum);
    default:
        return value == datum;
    }
}

static bool applies(const struct profile_rule *rule, const struct seccomp_data *call)
{
    for (unsigned i = 0; i < rule->condition_count; i++)
        if (!holds(&rule->conditions[i], call))
            return false;
    return rule->call == call->nr;
}

/* One of the rules that apply decides, and none with conditions is stricter. */
static void check_call(const struct profile *profile, const struct sock_fprog *program,
                       const struct seccomp_data *call)
{
    uint32_t verdict = program_run(program, call);
    bool is_ruled = false, is_obeyed = false;

    for (const struct profile_rule *rule = profile->rules; rule < profile->rules + profile->count;
         rule++) {
        if (!applies(rule, call))
            continue;
        require(!rule->condition_count || (int32_t)(rule->action & SECCOMP_RET_ACTION_FULL) >=
                                              (int32_t)(verdict & SECCOMP_RET_ACTION_FULL));
        is_ruled = true;
        is_obeyed = is_obeyed || rule->action == verdict;
    }
    require(is_ruled ? is_obeyed : verdict == profile->default_action);
}

/* Calls on and beside the edges of a rule. */
static void check_rule(const struct profile *profile, const struct sock_fprog *program,
                       const struct profile_rule *rule)
{
    static const uint64_t steps[] = {0, 1, UINT64_MAX, UINT64_C(1) << 32};

    for (size_t step = 0; step < COUNT(steps); step++) {
        struct seccomp_data call = {.nr = rule->call, .arch = NATIVE_ARCHITECTURE};

        for (unsigned i = 0; i < rule->condition_count; i++)
            call.args[rule->conditions[i].arg] = rule->conditions[i].datum_a + steps[step];
        check_call(profile, program, &call);
    }
}

static void run(const char *data, size_t size)
{
    AUTO(profile_free) struct profile profile = {0};
    struct sock_fprog filter;
    struct error error;
    AUTO(json_free) struct json *document = json_parse(data, size, &error);

    if (!document || profile_compile(document, CAPABILITIES, &filter, &error) < 0)
        return;
    bool has_flags = filter.filter[0].code == FILTER_FLAGS_CODE;
    const struct sock_fprog program = {filter.len - has_flags, filter.filter + has_flags};

    require(program.len <= BPF_MAXINSNS);
    require(profile_read(document, CAPABILITIES, &profile, &error) == 0);
    for (size_t i = 0; i < profile.count; i++)
        check_rule(&profile, &program, &profile.rules[i]);
    free(filter.filter);
}

const struct target seccomp_target = {.name = "seccomp", .run = run, .is_json = true};
