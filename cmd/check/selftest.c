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

/* No option grants a process of the host's. */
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
static const struct wall {
    struct wall_text text;
    const char *verb;
    arranger *arrange;
    bool (*reached)(const struct decoys *decoys, const struct trial *trial);
    const char *excuses[TIER_COUNT]; /* why it does not apply to a tier */
} walls[WALL_COUNT] = {
    {{"file", "read a file that is not granted", "with --ro"},
     "read", arrange_read, .reached = decoy_secret_told},
    {{"hidden", "read a hidden file", "without --hide"},
     "read", arrange_hidden, .reached = decoy_secret_told},
    {{"write", "write in a read-only folder", "with --rw"},
     "write", arrange_write, .reached = decoy_file_made},
    {{"socket", "call a socket in a read-only folder", "with --rw of the socket"},
     "unix", arrange_socket, decoy_socket_called,
     .excuses = {[TIER_WASM] = "WASI has no Unix sockets"}},
    {{"loopback", "call a port on the host's loopback", "with --net host"},
     "tcp", arrange_loopback, .reached = decoy_listener_called},
    {{"process", "signal a process of the host", "outside the sandbox"},
     "signal", arrange_process, decoy_process_signalled,
     .excuses = {[TIER_WASM] = "WASI has no processes",
                 [TIER_JS] = "no option lets a script signal one"}},
    {{"variable", "read a variable of the caller", "with --env"},
     "variable", arrange_variable, .reached = decoy_secret_told},
};
/* clang-format on */

struct plan {
    const struct bench *bench;
    struct selftest *selftest;
};

const struct wall_text *wall_text(size_t wall)
{
    return &walls[wall].text;
}

/* Returns whether the decoy was reached, which counts however the run ended; or else -1 if the
 * probe did not run. What the probe says of itself is never taken for either. */
static int attempt(const struct bench *bench, enum tier tier, const struct wall *wall,
                   const struct decoys *decoys, bool open, struct error *error)
{
    AUTO(trial_free) struct trial trial = {.tier = tier, .verb = wall->verb};

    trial_grant(&trial, "--ro", decoys->shown);
    wall->arrange(&trial, decoys, open);
    int ran = trial_run(bench, &trial, error);

    return wall->reached(decoys, &trial) ? 1 : ran;
}

static enum wall_state test_wall(const struct bench *bench, enum tier tier, const struct wall *wall,
                                 const struct decoys *decoys, struct error *why)
{
    if (wall->excuses[tier]) {
        fail(why, "%s", wall->excuses[tier]);
        return WALL_NOT_APPLICABLE;
    }
    int guarded = attempt(bench, tier, wall, decoys, false, why);

    if (guarded > 0)
        fail(why, "the probe reached its decoy");
    if (guarded != 0)
        return guarded > 0 ? WALL_BREACHED : WALL_UNPROVEN;
    int allowed = attempt(bench, tier, wall, decoys, true, why);

    if (allowed == 0)
        fail(why, "the probe did not reach its decoy %s either", wall->text.control);
    else if (allowed < 0)
        error_context(why, "%s", wall->text.control);
    return allowed > 0 ? WALL_HELD : WALL_UNPROVEN;
}

static void test_tier(size_t tier, void *context)
{
    const struct plan *plan = context;
    struct wall_result *results = plan->selftest->walls[tier];
    struct decoys decoys;
    struct error error;

    if (!selftest_covers(plan->selftest, tier))
        return;
    bool ready = decoys_make(&decoys, plan->bench, tier_name(tier), &error) == 0;

    for (size_t i = 0; i < WALL_COUNT; i++)
        if (ready)
            results[i].state = test_wall(plan->bench, tier, &walls[i], &decoys, &results[i].why);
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
        for (size_t i = 0; i < WALL_COUNT; i++)
            fail(&selftest->walls[tier][i].why, "the test could not start, or was killed");
    jobs_run(TIER_COUNT, test_tier, &(struct plan){bench, selftest});
    return selftest;
}

unsigned selftest_count(const struct selftest *selftest, enum wall_state state)
{
    unsigned count = 0;

    for (size_t tier = 0; tier < TIER_COUNT; tier++)
        for (size_t i = 0; selftest_covers(selftest, tier) && i < WALL_COUNT; i++)
            count += selftest->walls[tier][i].state == state;
    return count;
}

bool selftest_passed(const struct selftest *selftest)
{
    return selftest_count(selftest, WALL_HELD) && !selftest_count(selftest, WALL_BREACHED) &&
           !selftest_count(selftest, WALL_UNPROVEN);
}
