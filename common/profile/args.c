/* The rules with "args", as BPF that goes before libseccomp's.
 *
 * libseccomp merges a call's rules into a tree. On the way back up that tree 2.5.4 can fail to load
 * an argument again, and then tests another in its place. Here each rule stands alone. */
#include <endian.h>

#include "core/seccomp/program.h"
#include "profile/profile.h"

_Static_assert(BYTE_ORDER == LITTLE_ENDIAN, "an argument's low half comes first");

/* Stand-ins for the length of a jump. No rule is nearly so long. */
enum { NEXT_CONDITION = 254, NEXT_RULE = 255 };

/* Points the jumps to `label`, from instruction `first` on, at the current end of the program. */
static void place(struct sock_fprog *program, unsigned first, uint8_t label)
{
    for (unsigned i = first; i < program->len; i++) {
        struct sock_filter *jump = &program->filter[i];

        if (jump->jt == label)
            jump->jt = (uint8_t)(program->len - i - 1);
        if (jump->jf == label)
            jump->jf = (uint8_t)(program->len - i - 1);
    }
}

static void load_half(struct sock_fprog *program, const struct scmp_arg_cmp *condition, bool high)
{
    struct sock_filter load = LOAD(args);

    load.k += condition->arg * sizeof(uint64_t) + high * sizeof(uint32_t);
    program_add(program, load);
    if (condition->op == SCMP_CMP_MASKED_EQ)
        program_add(program, STATEMENT(BPF_ALU | BPF_AND, condition->datum_a >> (high ? 32 : 0)));
}

static void add_condition(struct sock_fprog *program, const struct scmp_arg_cmp *condition)
{
    const enum scmp_compare op = condition->op;
    const uint64_t datum =
        condition->datum_a & (op == SCMP_CMP_MASKED_EQ ? condition->datum_b : UINT64_MAX);
    const uint16_t test = op == SCMP_CMP_GT || op == SCMP_CMP_LE   ? BPF_JGT
                          : op == SCMP_CMP_GE || op == SCMP_CMP_LT ? BPF_JGE
                                                                   : BPF_JEQ;
    const bool negated = op == SCMP_CMP_NE || op == SCMP_CMP_LT || op == SCMP_CMP_LE;
    const uint8_t yes = negated ? NEXT_RULE : NEXT_CONDITION;
    const uint8_t no = negated ? NEXT_CONDITION : NEXT_RULE;
    const unsigned first = program->len;

    load_half(program, condition, true);
    if (test != BPF_JEQ)
        program_add(program, JUMP(BPF_JGT, datum >> 32, yes, 0));
    program_add(program, JUMP(BPF_JEQ, datum >> 32, 0, no));
    load_half(program, condition, false);
    program_add(program, JUMP(test, (uint32_t)datum, yes, no));
    place(program, first, NEXT_CONDITION);
}

void profile_add_arg_rules(const struct profile_rule *const *rules, size_t count,
                           struct sock_fprog *program)
{
    if (count == 0)
        return;
    program_require_native(program);
    for (size_t i = 0; i < count; i++) {
        const unsigned first = program->len;

        program_add(program, LOAD(nr));
        program_add(program, JUMP(BPF_JEQ, (uint32_t)rules[i]->call, 0, NEXT_RULE));
        for (unsigned j = 0; j < rules[i]->condition_count; j++)
            add_condition(program, &rules[i]->conditions[j]);
        program_add(program, RETURN(rules[i]->action));
        place(program, first, NEXT_RULE);
    }
}
