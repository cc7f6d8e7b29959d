/* sbx-check: say what this host supports, which tier suits a job, and what a policy exposes. */
#include <stdlib.h>

#include "cli/message.h"
#include "cli/table.h"
#include "cli/types.h"
#include "cmd/check/advice.h"
#include "cmd/check/audit/audit.h"
#include "cmd/check/probe/probe.h"
#include "cmd/check/selftest.h"
#include "policy/types.h"
#include "tier/parse.h"

/* As in diff and grep: 1 means "no", and 2 means an error. */
enum { STATUS_NO = 1, STATUS_TROUBLE = 2 };

struct settings {
    union any_policy runner;
    bool json, advise, measure, audit, selftest;
    struct choice_list required, needs;
    struct question question;
};

#define FIELD(member) offsetof(struct settings, member)

/* clang-format off */
static const struct option_group host_group = {
    .title = "This host",
    .options = (const struct cli_option[]){
        {"require", 0, "TIER", &choice_list_type, FIELD(required),
         .help = "exit with 1 unless this tier or feature works",
         .details = "Several may have commas between them. Without `--json` nothing else is "
                    "probed, and only failures are printed.",
         .choices = subject_name},
        {"json", 0, NULL, &flag_type, FIELD(json),
         .help = "print JSON, in this or any other mode"},
        {0},
    },
};

static const struct option_group advice_group = {
    .title = "Choosing a tier",
    .options = (const struct cli_option[]){
        {"advise", 0, NULL, &flag_type, FIELD(advise),
         .help = "rank the tiers for a job, and print its command line"},
        {"trust", 0, "LEVEL", &choice_type, FIELD(question.trust),
         .help = "how far the code is trusted",
         .details = "The default, `untrusted`, may be careless or opportunistic. `hostile` code "
                    "comes from someone who may use an exploit against you.",
         .choices = trust_name},
        {"workload", 0, "KIND", &choice_type, FIELD(question.workload),
         .help = "what kind of code it is",
         .details = "The default, `native`, is any Linux command, interpreters included.",
         .choices = workload_name},
        {"needs", 0, "NEEDS", &choice_list_type, FIELD(needs),
         .help = "what it needs, with commas between",
         .details = "`root` is uid 0 inside. `kernel` is full compatibility with Linux, mounts "
                    "and namespaces included. `long-life` is a service or a session with no "
                    "time limit.",
         .choices = need_name},
        {"priority", 0, "GOAL", &choice_type, FIELD(question.priority),
         .help = "what matters most",
         .details = "The default is `balanced`.",
         .choices = priority_name},
        {"measure", 0, NULL, &flag_type, FIELD(measure),
         .help = "time each tier here, and draw a bar chart",
         .details = "With `--advise`, the times also decide the grades for speed."},
        {0},
    },
};

static const struct option_group check_group = {
    .title = "Auditing and self-testing",
    .options = (const struct cli_option[]){
        {"audit", 0, NULL, &flag_type, FIELD(audit),
         .help = "name what a runner's options would expose",
         .details = "It takes the options of `sbx-run`(1) and of the other runners, and a "
                    "command, which is not run."},
        {"policy", 0, "FILE|NAME", .type = &policy_file_type,
         .help = "audit this policy file, or named policy",
         .complete = COMPLETE_POLICY},
        {"selftest", 0, NULL, &flag_type, FIELD(selftest),
         .help = "test the isolation of real sandboxes against decoys"},
        {"tier", 0, "TIER", &tier_type, FIELD(runner.policy.tier),
         .help = "the one tier to self-test, or to audit for",
         .choices = tier_name},
        {0},
    },
};
/* clang-format on */

static bool is_listed(const char *name)
{
    for (const struct option_group *const *group = this_tool.groups; name && *group; group++)
        for (const struct cli_option *option = (*group)->options; option->name; option++)
            if (streq(option->name, name))
                return true;
    return false;
}

static bool is_given(const struct command_line *line, const char *name)
{
    for (size_t i = 0; i < line->count; i++)
        if (streq(line->arguments[i].option->name ?: "", name))
            return true;
    return false;
}

/* Whether the option `name`, one of this tool's own, is valid in `mode`. */
static bool belongs_to(const char *mode, const char *name)
{
    static const struct {
        const char *mode, *names[6];
    } modes[] = {
        {"", {"require"}},
        {"measure", {0}},
        {"advise", {"trust", "workload", "needs", "priority", "measure"}},
        {"audit", {"policy", "tier"}},
        {"selftest", {"tier"}},
    };

    for (size_t i = 0; i < COUNT(modes); i++)
        for (const char *const *own = modes[i].names; streq(modes[i].mode, mode) && *own; own++)
            if (streq(*own, name))
                return true;
    return streq(name, mode) || streq(name, "json");
}

static const char *choose_mode(const struct command_line *line)
{
    static const char *const modes[] = {"audit", "selftest", "advise", "measure"};

    for (size_t i = 0; i < COUNT(modes); i++)
        if (is_given(line, modes[i]))
            return modes[i];
    return "";
}

static void check_option_mode(const char *mode, const struct cli_option *option)
{
    AUTO_FREE char *spelling = option_spelling(option);
    /* A runner's option is valid in the same modes as --policy. */
    const char *name = is_listed(option->name) ? option->name : "policy";

    /* --print-policy would print the values of variables. */
    if (option->type == &print_policy_type)
        cli_misuse(&this_tool, "%s is only for the runners", spelling);
    if (belongs_to(mode, name))
        return;
    if (*mode && !(streq(mode, "measure") && belongs_to("advise", name)))
        cli_misuse(&this_tool, "%s does not go with --%s", spelling, mode);
    cli_misuse(&this_tool, "%s needs %s", spelling,
               belongs_to("advise", name)     ? "--advise"
               : belongs_to("selftest", name) ? "--selftest or --audit"
                                              : "--audit");
}

static int run_audit(const struct settings *settings)
{
    static struct audit audit;
    struct error error;

    if (audit_run(&audit, &settings->runner, &settings->runner.policy.named_files, &error) < 0) {
        say("%s", error.text);
        return STATUS_TROUBLE;
    }
    audit_write(stdout, &audit, settings->json);
    return audit_count(&audit, SEVERITY_SERIOUS) ? STATUS_NO : EXIT_SUCCESS;
}

static int run_survey(const struct settings *settings, const struct bench *bench)
{
    unsigned required = 0;
    int status = EXIT_SUCCESS;

    for (size_t i = 0; i < settings->required.count; i++)
        required |= 1U << settings->required.indexes[i];
    bool quiet = required && !settings->json;
    const struct survey *survey = survey_take(bench, quiet ? required : ALL_SUBJECTS);

    if (!quiet)
        survey_write(stdout, survey, settings->json);
    for (size_t i = 0; i < SUBJECT_COUNT; i++) {
        if (!(required & (1U << i)) || survey->subjects[i].available)
            continue;
        say("%s is not available: %s", subject_name(i), survey->subjects[i].error.text);
        status = STATUS_NO;
    }
    return status;
}

static int run_advice(const struct settings *settings, const struct bench *bench)
{
    static struct measurement measurement;
    static struct advice advice;

    advice.question = settings->question;
    for (size_t i = 0; i < settings->needs.count; i++)
        advice.question.needs[settings->needs.indexes[i]] = true;
    const struct survey *survey = survey_take(bench, advice_subjects(&advice.question));

    if (settings->measure) {
        measure(&measurement, bench, survey);
        advice.measurement = &measurement;
    }
    advise(&advice, bench, survey);
    advice_write(stdout, &advice, settings->json);
    return advice.fit ? EXIT_SUCCESS : STATUS_NO;
}

static int run_measure(const struct settings *settings, const struct bench *bench)
{
    static struct measurement measurement;
    size_t measured = measure(&measurement, bench, survey_take(bench, ALL_TIERS));

    measurement_write(stdout, &measurement, settings->json);
    return measured ? EXIT_SUCCESS : STATUS_NO;
}

static int run_selftest(const struct settings *settings, const struct bench *bench, bool one_tier)
{
    unsigned tiers = one_tier ? TIER_SUBJECT(settings->runner.policy.tier) : ALL_TIERS;
    const struct selftest *selftest = selftest_run(bench, survey_take(bench, tiers), tiers);

    selftest_write(stdout, selftest, settings->json);
    return selftest_passed(selftest) ? EXIT_SUCCESS : STATUS_NO;
}

static int run_trials(const struct settings *settings, const struct command_line *line)
{
    struct bench bench;
    struct error error;

    if (bench_open(&bench, &error) < 0) {
        say("%s", error.text);
        return STATUS_TROUBLE;
    }
    int status = settings->selftest  ? run_selftest(settings, &bench, is_given(line, "tier"))
                 : settings->advise  ? run_advice(settings, &bench)
                 : settings->measure ? run_measure(settings, &bench)
                                     : run_survey(settings, &bench);

    bench_close(&bench);
    return status;
}

static int run(char **argv)
{
    static struct settings settings = {.question.trust = TRUST_UNTRUSTED};

    if (argv[0] && argv[1] && streq(argv[1], PROBE_ARGUMENT))
        return probe_main(argv + 2);
    struct command_line line = cli_scan(&this_tool, argv);
    AUTO_FREE struct argument *arguments = line.arguments;
    const char *mode = choose_mode(&line);

    for (size_t i = 0; i < line.count; i++)
        check_option_mode(mode, arguments[i].option);
    if (*line.operands && !streq(mode, "audit"))
        cli_misuse(&this_tool, "unexpected operand '%s'", *line.operands);
    policy_gather(&this_tool, &line, streq(mode, "audit"), &settings.runner);
    return settings.audit ? run_audit(&settings) : run_trials(&settings, &line);
}

static const struct option_group *const groups[] = {&host_group, &advice_group, &check_group, NULL};
static const struct option_group *const runners[] = {RUNNER_GROUPS, TIER_GROUPS, NULL};

static const struct example examples[] = {
    {"See what works here, and how to fix the rest", "sbx-check"},
    {"In CI, stop unless virtual machines work, and on KVM", "sbx-check --require vm,kvm"},
    {"Choose a tier for a program that may be hostile",
     "sbx-check --advise --trust hostile --measure"},
    {"See what a command line would expose", "sbx-check --audit -w --net host npm install"},
    {"Check that each tier's isolation works", "sbx-check --selftest"},
    {0},
};

const struct tool this_tool = {
    .name = "sbx-check",
    .synopsis = "[--json] [--require TIER]...\n"
                "[--json] --advise [OPTION]...\n"
                "[--json] --measure\n"
                "[--json] --audit [RUNNER OPTION]... [COMMAND [ARGUMENT]...]\n"
                "[--json] --selftest [--tier TIER]",
    .summary = "Find out, by trying, which tiers and kernel features work on this host, and how to "
               "fix those that do not. The exit status is 1 if the answer to a check is no, and "
               "2 if there is no answer.",
    .groups = groups,
    .unlisted = runners,
    .examples = examples,
    .operands = COMPLETE_COMMAND,
    .failure_status = STATUS_TROUBLE,
    .run = run,
};
