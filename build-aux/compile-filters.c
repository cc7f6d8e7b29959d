/* Prints the built-in seccomp filters as C, so that no run has to compile them.
 *
 * Each program is laid out as
 *
 *     the ABI check
 *     a binary search of the call's number, over runs of numbers with one outcome
 *     an exit for each outcome: a return, or a jump to
 *     libseccomp's programs for the calls whose arguments matter
 *
 * The time to load a filter grows with its length, and the kernel also runs it once
 * for every number. libseccomp would spend an instruction on each call; a run takes one. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/seccomp/builtin.h"

/* A range of call numbers with one outcome. It extends to the start of the next run. */
struct run {
    uint32_t first;
    size_t outcome;
};

struct layout {
    struct run runs[CALL_LIMIT + 3];
    size_t count;
};

static void add_run(struct layout *layout, uint32_t first, size_t outcome)
{
    if (layout->count == 0 || layout->runs[layout->count - 1].outcome != outcome)
        layout->runs[layout->count++] = (struct run){first, outcome};
}

/* Outcome number draft->count, just after the draft's own, kills the process. */
static void find_runs(const struct draft *draft, struct layout *layout)
{
    const uint32_t x32_bit = 0x40000000;

    for (uint32_t number = 0; number < CALL_LIMIT; number++)
        add_run(layout, number, draft->calls[number]);
    add_run(layout, CALL_LIMIT, 0);
    add_run(layout, x32_bit, draft->count);
    /* A tracer skips a call by setting its number to -1. */
    add_run(layout, UINT32_MAX, 0);
}

/* The jump offset to `target` from the instruction that is about to be added. */
static uint8_t distance(const struct sock_fprog *program, size_t target)
{
    size_t skipped = target - program->len - 1;

    if (skipped > UINT8_MAX)
        errx(EXIT_FAILURE, "too many runs of calls for a conditional jump");
    return (uint8_t)skipped;
}

/* Telling `count` runs apart takes count - 1 instructions. */
static void add_search(struct sock_fprog *program, const struct run *runs, size_t count,
                       size_t exits)
{
    if (count < 2)
        return;

    size_t half = count / 2;
    size_t low = half == 1 ? exits + runs[0].outcome : program->len + 1U;
    size_t high = count - half == 1 ? exits + runs[half].outcome : program->len + half;

    program_add(program,
                JUMP(BPF_JGE, runs[half].first, distance(program, high), distance(program, low)));
    add_search(program, runs, half, exits);
    add_search(program, runs + half, count - half, exits);
}

static void add_outcomes(struct sock_fprog *program, struct draft *draft)
{
    size_t exits = program->len;
    struct error error;

    for (size_t i = 0; i < draft->count; i++)
        program_add(program, RETURN(draft->outcomes[i].action));
    program_add(program, RETURN(SCMP_ACT_KILL_PROCESS));
    for (size_t i = 0; i < draft->count; i++) {
        if (!draft->outcomes[i].rules)
            continue;
        program->filter[exits + i] = JUMP(BPF_JA, (uint32_t)(program->len - exits - i - 1), 0, 0);
        if (compiler_finish(draft->outcomes[i].rules, program, &error) < 0)
            errx(EXIT_FAILURE, "%s", error.text);
        compiler_free(&draft->outcomes[i].rules);
    }
}

static struct sock_fprog assemble(struct draft *draft)
{
    struct sock_fprog program = {0};
    struct layout layout = {0};

    program_require_native(&program);
    program_add(&program, LOAD(nr));
    find_runs(draft, &layout);
    add_search(&program, layout.runs, layout.count, program.len + layout.count - 1);
    add_outcomes(&program, draft);
    return program;
}

static void print_code(const char *name, int variant, struct draft *draft)
{
    struct sock_fprog program = assemble(draft);

    printf("\nstatic const struct sock_filter %s_%d[] = {\n", name, variant);
    for (const struct sock_filter *at = program.filter; at < program.filter + program.len; at++)
        printf("    {0x%02x, %u, %u, 0x%x},\n", at->code, at->jt, at->jf, at->k);
    printf("};\n");
    free(program.filter);
}

static void print_filter(const char *name, void (*fill)(struct draft *))
{
    struct draft draft = {0};

    fill(&draft);
    print_code(name, 0, &draft);
    printf("\nconst struct sock_fprog %s_filter = {COUNT(%s_0), (struct sock_filter *)%s_0};\n",
           name, name, name);
}

static void print_filters(const char *name, void (*fill)(struct draft *, enum filter_guard))
{
    for (int guard = 0; guard < GUARD_COUNT; guard++) {
        struct draft draft = {0};

        fill(&draft, guard);
        print_code(name, guard, &draft);
    }
    printf("\nconst struct sock_fprog %s_filters[GUARD_COUNT] = {\n", name);
    for (int guard = 0; guard < GUARD_COUNT; guard++)
        printf("    {COUNT(%s_%d), (struct sock_filter *)%s_%d},\n", name, guard, name, guard);
    printf("};\n");
}

/* So that a runner can name a call without libseccomp. */
static void print_call_names(void)
{
    printf(
        "\nconst char *system_call_name(int number)\n{\n    static const char names[][32] = {\n");
    for (int number = 0; number < CALL_LIMIT; number++) {
        AUTO_FREE char *name = call_title(number);

        if (name)
            printf("        [%d] = \"%.31s\",\n", number, name);
    }
    printf("    };\n\n    return (size_t)number < COUNT(names) && *names[number] ? names[number] : "
           "0;\n}\n");
}

int main(void)
{
    printf("/* Made by compile-filters from common/core/seccomp/builtin.c. */\n"
           "#include \"core/seccomp/filter.h\"\n");
    print_filters("process", draft_process_filter);
    print_filters("nesting", draft_nesting_filter);
    print_filters("namespace", draft_namespace_filter);
    print_filters("floor", draft_floor_filter);
    print_filter("guest", draft_guest_filter);
    print_filter("monitor", draft_monitor_filter);
    print_filter("template", draft_template_filter);
    print_filter("parser", draft_parser_filter);
    print_call_names();
    if (fflush(stdout) != 0 || ferror(stdout))
        err(EXIT_FAILURE, "cannot write");
    return EXIT_SUCCESS;
}
