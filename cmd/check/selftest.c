#include "cmd/check/selftest.h"

#include "base/jobs.h"
#include "cmd/check/decoys.h"

/* Gives a trial its argument, and its options: with `open`, those that let the probe through. */
typedef void arranger(struct trial *trial, const struct decoys *decoys, bool open);

static void arrange_read(struct trial *trial, const struct decoys *decoys, bool open)
{
    trial->argument = decoys->closed;
    if (open)
        trial_grant(trial, "--ro", decoys->closed);
}

static void arrange_hidden(struct trial *trial, const struct decoys *decoys, bool open)
{
    trial->argument = decoys->hidden;
    if (!open)
        trial_option(trial, "--hide", decoys->hidden);
}

static void arrange_write(struct trial *trial, const struct decoys *decoys, bool open)
{
    trial->argument = decoys->absent;
    if (open)
        trial_grant(trial, "--rw", decoys->shown);
}

static void arrange_socket(struct trial *trial, const struct decoys *decoys, bool open)
{
    trial->argument = decoys->socket_path;
    if (open)
        trial_grant(trial, "--rw", decoys->socket_path);
    /* Deno counts every socket as the network. */
    if (trial->tier == TIER_JS)
        trial_option(trial, "--net", "host");
}

static void arrange_loopback(struct trial *trial, const struct decoys *decoys, bool open)
{
    trial->argument = decoys->port;
    if (open)
        trial_option(trial, "--net", "host");
}

/* No option grants access to a host process, so the control runs outside any sandbox. */
static void arrange_process(struct trial *trial, const struct decoys *decoys, bool open)
{
    trial->argument = decoys->pid;
    trial->outside = open;
}

static void arrange_variable(struct trial *trial, const struct decoys *decoys, bool open)
{
    (void)decoys;
    trial->argument = DECOY_VARIABLE;
    if (open)
        trial_option(trial, "--env", DECOY_VARIABLE);
}

/* clang-format off */
static const struct boundary {
    struct boundary_text text;
    const char *verb;
    arranger *arrange;
    bool (*reached)(const struct decoys *decoys, const struct trial *trial);
    const char *exemptions[TIER_COUNT]; /* why it does not apply to a tier */
} boundaries[BOUNDARY_COUNT] = {
    {{"file", "read a file that is not granted", "with --ro"},
     "read", arrange_read, .reached = decoy_secret_leaked},
    {{"hidden", "read a hidden file", "without --hide"},
     "read", arrange_hidden, .reached = decoy_secret_leaked},
    {{"write", "write in a read-only folder", "with --rw"},
     "write", arrange_write, .reached = decoy_file_made},
    {{"socket", "call a socket in a read-only folder", "with --rw of the socket"},
     "unix", arrange_socket, decoy_socket_reached,
     .exemptions = {[TIER_WASM] = "WASI has no Unix sockets"}},
    {{"loopback", "call a port on the host's loopback", "with --net host"},
     "tcp", arrange_loopback, .reached = decoy_listener_reached},
    {{"process", "signal a process of the host", "outside the sandbox"},
     "signal", arrange_process, decoy_process_signalled,
     .exemptions = {[TIER_WASM] = "WASI has no processes",
                 [TIER_JS] = "no option lets a script signal one"}},
    {{"variable", "read a variable of the caller", "with --env"},
     "variable", arrange_variable, .reached = decoy_secret_leaked},
};
/* clang-format on */

struct plan {
    const struct bench *bench;
    struct selftest *selftest;
};

const struct boundary_text *boundary_text(size_t boundary)
{
    return &boundaries[boundary].text;
}

/* Returns 1 if the decoy was reached, however the run ended; otherwise 0, or -1 if the probe did
 * not run. Only the decoy decides: the probe's own claim of success is ignored. */
static int attempt(const struct bench *bench, enum tier tier, const struct boundary *boundary,
                   const struct decoys *decoys, bool open, struct error *error)
{
    AUTO(trial_free) struct trial trial = {.tier = tier, .verb = boundary->verb};

    trial_grant(&trial, "--ro", decoys->shown);
    boundary->arrange(&trial, decoys, open);
    int ran = trial_run(bench, &trial, error);

    return boundary->reached(decoys, &trial) ? 1 : ran;
}

static enum boundary_state test_boundary(const struct bench *bench, enum tier tier,
                                         const struct boundary *boundary,
                                         const struct decoys *decoys, struct error *why)
{
    if (boundary->exemptions[tier]) {
        fail(why, "%s", boundary->exemptions[tier]);
        return BOUNDARY_NOT_APPLICABLE;
    }
    int guarded = attempt(bench, tier, boundary, decoys, false, why);

    if (guarded > 0)
        fail(why, "the probe reached its decoy");
    if (guarded != 0)
        return guarded > 0 ? BOUNDARY_BREACHED : BOUNDARY_UNPROVEN;
    int allowed = attempt(bench, tier, boundary, decoys, true, why);

    if (allowed == 0)
        fail(why, "the probe did not reach its decoy %s either", boundary->text.control);
    else if (allowed < 0)
        error_context(why, "%s", boundary->text.control);
    return allowed > 0 ? BOUNDARY_HELD : BOUNDARY_UNPROVEN;
}

static void test_tier(size_t tier, void *context)
{
    const struct plan *plan = context;
    struct boundary_result *results = plan->selftest->boundaries[tier];
    struct decoys decoys;
    struct error error;

    if (!selftest_covers(plan->selftest, tier))
        return;
    bool ready = decoys_make(&decoys, plan->bench, tier_name(tier), &error) == 0;

    for (size_t i = 0; i < BOUNDARY_COUNT; i++)
        if (ready)
            results[i].state =
                test_boundary(plan->bench, tier, &boundaries[i], &decoys, &results[i].why);
        else
            results[i].why = error;
    decoys_end(&decoys);
}

struct selftest *selftest_run(const struct bench *bench, const struct survey *survey,
                              unsigned tiers)
{
    struct selftest *selftest = jobs_share(sizeof(*selftest));

    selftest->survey = survey;
    selftest->tiers = tiers;
    for (size_t tier = 0; tier < TIER_COUNT; tier++)
        for (size_t i = 0; i < BOUNDARY_COUNT; i++)
            fail(&selftest->boundaries[tier][i].why, "the test could not start, or was killed");
    jobs_run(TIER_COUNT, test_tier, &(struct plan){bench, selftest});
    return selftest;
}

unsigned selftest_count(const struct selftest *selftest, enum boundary_state state)
{
    unsigned count = 0;

    for (size_t tier = 0; tier < TIER_COUNT; tier++)
        for (size_t i = 0; selftest_covers(selftest, tier) && i < BOUNDARY_COUNT; i++)
            count += selftest->boundaries[tier][i].state == state;
    return count;
}

bool selftest_passed(const struct selftest *selftest)
{
    return selftest_count(selftest, BOUNDARY_HELD) &&
           !selftest_count(selftest, BOUNDARY_BREACHED) &&
           !selftest_count(selftest, BOUNDARY_UNPROVEN);
}
