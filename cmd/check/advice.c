#include "cmd/check/advice.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "engine/environment.h"
#include "tier/tier.h"

/* Grades a time: one grade less for each factor of 3 over the best time on this host. */
static int grade_time(const struct advice *advice, enum tier tier, enum metric metric)
{
    const struct timing *timings = advice->measurement->tiers;
    usec_t time = timings[tier].times[metric], best = time;
    int grade = BEST_GRADE;

    for (enum tier other = 0; other < TIER_COUNT; other++)
        if (timings[other].measured)
            best = MIN(best, timings[other].times[metric]);
    for (; grade > 1 && time / 3 >= best; time /= 3)
        grade--;
    return grade;
}

static double cost(const struct timing *timing, enum priority priority)
{
    if (priority == PRIORITY_THROUGHPUT)
        return (double)timing->times[METRIC_COMPUTE] * (double)timing->times[METRIC_FILES];
    return priority == PRIORITY_STARTUP ? (double)timing->times[METRIC_STARTUP] : 0;
}

static int count_slower(const struct advice *advice, const struct timing *timing)
{
    const struct timing *timings = advice->measurement->tiers;
    enum priority priority = advice->question.priority;
    int count = 0;

    for (enum tier other = 0; other < TIER_COUNT; other++)
        count +=
            timings[other].measured && cost(&timings[other], priority) > cost(timing, priority);
    return count;
}

static void regrade(const struct advice *advice, struct candidate *candidate)
{
    const struct timing *timing = &advice->measurement->tiers[candidate->tier];

    if (candidate->objection || !timing->measured)
        return;
    AUTO_FREE char *startup = format_time(timing->times[METRIC_STARTUP]);

    candidate->grades[BY_STARTUP] = grade_time(advice, candidate->tier, METRIC_STARTUP);
    candidate->grades[BY_RUNTIME] = (grade_time(advice, candidate->tier, METRIC_COMPUTE) +
                                     grade_time(advice, candidate->tier, METRIC_FILES)) /
                                    2;
    candidate->lead = count_slower(advice, timing);
    strings_push(&candidate->reasons, xasprintf("Here a trivial run took %s.", startup));
}

/* The priority outweighs all other criteria, which only break ties. If the priority has been
 * measured, the times count rather than the grades. */
static int score(const struct candidate *candidate, const struct question *question)
{
    enum { DECISIVE = 100 };
    static const int isolation[] = {
        [TRUST_TRUSTED] = 0, [TRUST_UNTRUSTED] = 2, [TRUST_HOSTILE] = 4};
    bool lasts = question->needs[NEED_LONG_LIFE];
    int weights[CRITERION_COUNT] = {
        [BY_ISOLATION] = isolation[question->trust],
        [BY_STARTUP] = lasts ? 0 : 1,
        [BY_RUNTIME] = lasts ? 2 : 1,
        [BY_COMPATIBILITY] = 1,
    };
    int sum = candidate->lead * DECISIVE * (BEST_GRADE + 1);

    weights[BY_STARTUP] += question->priority == PRIORITY_STARTUP ? DECISIVE : 0;
    weights[BY_RUNTIME] += question->priority == PRIORITY_THROUGHPUT ? DECISIVE : 0;
    weights[BY_ISOLATION] += question->priority == PRIORITY_ISOLATION ? DECISIVE : 0;
    for (enum criterion i = 0; i < CRITERION_COUNT; i++)
        sum += weights[i] * candidate->grades[i];
    return candidate->objection ? -1 : candidate->last_resort ? 0 : sum;
}

static int compare(const void *a, const void *b, void *question)
{
    const struct candidate *first = a, *second = b;

    return score(second, question) - score(first, question)
               ?: second->grades[BY_ISOLATION] - first->grades[BY_ISOLATION]
               ?: (int)first->tier - (int)second->tier;
}

static void rank(struct advice *advice)
{
    qsort_r(advice->candidates, TIER_COUNT, sizeof(*advice->candidates), compare,
            &advice->question);
    for (advice->fit = 0; advice->fit < TIER_COUNT && !advice->candidates[advice->fit].objection;)
        advice->fit++;
}

static bool can_limit_memory(enum tier tier, const struct survey *survey)
{
    return (tier != TIER_PROCESS && tier != TIER_GVISOR) ||
           survey_feature(survey, FEATURE_CGROUP_MEMORY)->available;
}

unsigned advice_subjects(const struct question *question)
{
    return ALL_TIERS | FEATURE_SUBJECT(FEATURE_CGROUP_MEMORY) |
           (question->needs[NEED_NETWORK] ? FEATURE_SUBJECT(FEATURE_NAT) : 0);
}

static bool has_nat(const struct survey *survey)
{
    return survey_feature(survey, FEATURE_NAT)->available;
}

static void choose_options(struct trial *trial, const struct question *question,
                           const struct survey *survey)
{
    bool limited = question->trust != TRUST_TRUSTED, hostile = question->trust == TRUST_HOSTILE;

    if (trial->tier == TIER_GVISOR)
        trial_option(trial, "--tier", tier_name(trial->tier));
    /* Explicit, so that a host that loses KVM fails instead of emulating. */
    if (trial->tier == TIER_VM)
        trial_option(trial, "--accel", survey_emulates(survey) ? "tcg" : "kvm");
    if (question->needs[NEED_ROOT])
        trial_option(trial, "--root", NULL);
    if (question->needs[NEED_NETWORK])
        trial_option(trial, "--net", has_nat(survey) ? "nat" : "host");
    if (limited && !question->needs[NEED_LONG_LIFE])
        trial_option(trial, "-t", "10m");
    if (limited && can_limit_memory(trial->tier, survey))
        trial_option(trial, "-m", "1G");
    if (hostile && !question->needs[NEED_LONG_LIFE])
        trial_option(trial, "--max-output", "100M");
}

/* The runner's bare name if the caller's PATH leads to this same program, or else its path. */
static char *spell_runner(enum tier tier)
{
    AUTO(strings_free) struct strings folders = strings_split(callers_path(), ':');
    struct error ignored;
    AUTO_FREE char *runner = tier_find_runner(tier, &ignored);
    AUTO_FREE char *real = runner ? realpath(runner, NULL) : NULL;

    for (size_t i = 0; real && i < folders.count; i++) {
        AUTO_FREE char *path =
            xasprintf("%s/%s", *folders.items[i] ? folders.items[i] : ".", tier_runner(tier));
        AUTO_FREE char *found = access(path, X_OK) == 0 ? realpath(path, NULL) : NULL;

        if (found)
            return xstrdup(streq(found, real) ? tier_runner(tier) : runner);
    }
    return xstrdup(runner ?: tier_runner(tier));
}

static void add_cautions(struct advice *advice, const struct survey *survey)
{
    const struct question *question = &advice->question;
    const struct candidate *choice = advice->candidates;
    struct strings *cautions = &advice->cautions;

    if (choice->last_resort)
        strings_add(cautions, "Emulation is a last resort for hostile code: count on little more "
                              "than the jail. Prefer a host with KVM, or one that you can throw "
                              "away.");
    if (question->trust == TRUST_TRUSTED)
        return;
    if (question->needs[NEED_NETWORK])
        strings_push(cautions,
                     xasprintf("%s If you know the hosts, use --allow-host HOST in its place.",
                               has_nat(survey)
                                   ? "--net nat reaches every host on the internet."
                                   : "--net host is the whole network, with the host's loopback "
                                     "and a cloud's metadata service."));
    if (!can_limit_memory(choice->tier, survey))
        strings_add(cautions, "There is no -m, since this host gives you no memory cgroup. "
                              "'sbx-check' shows the remedy.");
    if (question->trust == TRUST_HOSTILE && tier_is_native(choice->tier))
        strings_add(cautions, "The program can read the current folder. Start it in one that "
                              "holds nothing else, or add --no-cwd.");
}

static int try_first(struct advice *advice, const struct bench *bench, const struct survey *survey,
                     struct error *error)
{
    enum tier tier = advice->candidates[0].tier;
    AUTO(trial_free) struct trial trial = {.tier = tier, .once = true};

    choose_options(&trial, &advice->question, survey);
    if (trial_greet(bench, &trial, error) < 0)
        return -1;
    strings_push(&advice->command, spell_runner(tier));
    for (size_t i = 0; i < trial.options.count; i++)
        strings_add(&advice->command, trial.options.items[i]);
    advice->operand = tier == TIER_WASM ? "MODULE" : tier == TIER_JS ? "SCRIPT" : "COMMAND";
    add_cautions(advice, survey);
    return 0;
}

void advise(struct advice *advice, const struct bench *bench, const struct survey *survey)
{
    struct error error;

    for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
        advice->candidates[tier].tier = tier;
        candidate_assess(&advice->candidates[tier], &advice->question, survey);
    }
    for (size_t i = 0; advice->measurement && i < TIER_COUNT; i++)
        regrade(advice, &advice->candidates[i]);
    for (rank(advice); advice->fit && try_first(advice, bench, survey, &error) < 0; rank(advice))
        advice->candidates[0].objection =
            xasprintf("it does not work here with the options for this job: %s", error.text);
}
