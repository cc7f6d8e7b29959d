#include "cmd/check/trial.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json-read.h"
#include "base/path.h"
#include "base/units.h"
#include "cgroup/leaf.h"
#include "cmd/check/probe/probe.h"
#include "policy/types.h"
#include "tier/tier.h"

#define DEFAULT_TIMEOUT (30 * SECOND)
#define GREETING "hello-from-inside"
enum { LONGEST_REPORT = 1 << 20 };

static int read_timeout(usec_t *time_limit, struct error *error)
{
    const char *text = getenv("SBX_CHECK_TIMEOUT");

    *time_limit = DEFAULT_TIMEOUT;
    if (text && *text && parse_duration(text, time_limit, error) < 0)
        return error_context(error, "SBX_CHECK_TIMEOUT");
    return *time_limit ? 0 : fail(error, "SBX_CHECK_TIMEOUT: it must be more than 0");
}

int bench_open(struct bench *bench, struct error *error)
{
    struct scratch *scratch = &bench->scratch;
    AUTO_FREE char *emptied = leaf_find_own();

    bench->was_in_leaf = emptied;
    bench->self = read_link(AT_FDCWD, "/proc/self/exe");
    if (!bench->self) {
        fail_errno(error, "cannot read /proc/self/exe");
        return error_remedy(error, "sbx needs /proc to be mounted");
    }
    if (read_timeout(&bench->time_limit, error) < 0 || scratch_open(scratch, error) < 0)
        return -1;
    AUTO_FREE char *cache = path_join(scratch->path, "cache");

    setenv("SBX_CACHE_DIR", cache, true);
    if (scratch_write(scratch, "probe.js", probe_js, error) == 0 &&
        scratch_write(scratch, "probe.wat", probe_wat, error) == 0 &&
        scratch_write(scratch, "connect.wat", connect_wat, error) == 0)
        return 0;
    scratch_close(scratch);
    return -1;
}

void bench_close(struct bench *bench)
{
    AUTO_FREE char *emptied = bench->was_in_leaf ? NULL : leaf_find_own();

    scratch_close(&bench->scratch);
    if (emptied)
        leaf_dissolve(emptied);
    free(take_pointer(&bench->self));
}

static void add_option(struct strings *line, const char *option, const char *argument)
{
    strings_add(line, option);
    if (argument)
        strings_add(line, argument);
}

void trial_option(struct trial *trial, const char *option, const char *argument)
{
    add_option(&trial->options, option, argument);
}

void trial_grant(struct trial *trial, const char *option, const char *path)
{
    AUTO_FREE char *escaped = path_escape(path);

    trial_option(trial, option, escaped);
}

void trial_free(struct trial *trial)
{
    strings_free(&trial->options);
    capture_free(&trial->capture);
}

static void add_native(struct strings *line, const struct bench *bench, const struct trial *trial)
{
    AUTO_FREE char *grant = path_escape(bench->self);

    /* `hello` uses the shell, like the simplest command of a user, and so needs no grant. */
    if (streq(trial->verb, "hello")) {
        add_option(line, "--", "/bin/sh");
        add_option(line, "-c", "echo \"$1\"");
        return;
    }
    add_option(line, "--ro", grant);
    add_option(line, "--", bench->self);
    strings_add(line, PROBE_ARGUMENT);
}

static void add_command(struct strings *line, const struct bench *bench, const struct trial *trial)
{
    bool invokes = trial->tier == TIER_WASM && streq(trial->verb, "tcp");
    const char *name = trial->tier == TIER_JS ? "probe.js" : invokes ? "connect.wat" : "probe.wat";
    AUTO_FREE char *program = path_join(bench->scratch.path, name);

    if (invokes)
        add_option(line, "--invoke", trial->verb);
    if (tier_is_native(trial->tier))
        add_native(line, bench, trial);
    else
        add_option(line, "--", program);
    if (!invokes)
        strings_add(line, trial->verb);
    strings_add(line, trial->argument);
}

static void add_options(struct strings *line, const struct bench *bench, const struct trial *trial)
{
    AUTO_FREE char *timeout = format_duration(bench->time_limit);

    strings_add(line, "--no-config");
    add_option(line, "--tier", tier_name(trial->tier));
    if (tier_is_native(trial->tier)) {
        strings_add(line, "--no-cwd");
        strings_add(line, "--no-toolchains");
    }
    if (trial->tier == TIER_VM)
        add_option(line, "--memory", "128M");
    if (trial->tier == TIER_VM && trial->once)
        strings_add(line, "--cold");
    for (size_t i = 0; i < trial->options.count; i++)
        strings_add(line, trial->options.items[i]);
    add_option(line, "--timeout", timeout);
    add_option(line, "--kill-after", "0");
}

/* Appends the last line of stderr to the error; earlier lines are only warnings. */
static int add_last_line(const struct capture *capture, struct error *error)
{
    AUTO(strings_free) struct strings lines = strings_split(capture->errors, '\n');
    AUTO_FREE char *lead = xstrdup(error->text);

    for (size_t i = lines.count; i-- > 0;)
        if (*lines.items[i])
            return fail(error, "%s: %s", lead, lines.items[i]);
    return -1;
}

static int take_status(struct trial *trial, long status, struct error *error)
{
    trial->refused = status == PROBE_REFUSED;
    if (status == 0 || trial->refused)
        return 0;
    fail(error, "the test program failed with status %ld", status);
    return add_last_line(&trial->capture, error);
}

static int check(struct trial *trial, const struct json *report, struct error *error)
{
    const char *verdict = json_text(report, "verdict"), *tier = json_text(report, "tier");

    if (!streq(tier, tier_name(trial->tier))) {
        fail(error, "%s ran the tier '%s' instead", tier_runner(trial->tier), tier);
        return error_remedy(error, "install sbx again, so that its tools are of one version");
    }
    snprintf(trial->mode, sizeof(trial->mode), "%s",
             json_text(report, trial->tier == TIER_VM ? "accel" : "platform"));
    if (streq(verdict, "error"))
        return fail(error, "%s", json_text(report, "error"));
    if (streq(verdict, "exited") && *json_text(report, "exit_code"))
        return take_status(trial, strtol(json_text(report, "exit_code"), NULL, 10), error);
    fail(error, "the test program ended with the verdict '%s'", verdict);
    if (streq(verdict, "timeout"))
        return error_remedy(error, "on a slow host, raise SBX_CHECK_TIMEOUT");
    return add_last_line(&trial->capture, error);
}

static int read_report(struct trial *trial, const char *path, struct error *error)
{
    AUTO(json_free) struct json *report = json_load(path, LONGEST_REPORT, error);

    unlink(path);
    if (report)
        return check(trial, report, error);
    fail(error, "%s left no readable report", tier_runner(trial->tier));
    return add_last_line(&trial->capture, error);
}

static int run(struct trial *trial, const struct strings *line, usec_t timeout, struct error *error)
{
    return subprocess_capture((struct subprocess){.arguments = line->items}, 1 << 20, timeout,
                              &trial->capture, error);
}

static int run_outside(const struct bench *bench, struct trial *trial, struct error *error)
{
    AUTO(strings_free) struct strings line = {0};

    add_option(&line, bench->self, PROBE_ARGUMENT);
    add_option(&line, trial->verb, trial->argument);
    if (run(trial, &line, bench->time_limit, error) < 0)
        return -1;
    return take_status(trial, trial->capture.status, error);
}

int trial_run(const struct bench *bench, struct trial *trial, struct error *error)
{
    if (trial->outside)
        return run_outside(bench, trial, error);
    AUTO_FREE char *runner = tier_find_runner(trial->tier, error);
    AUTO_FREE char *report = xasprintf("%s/%s.json", bench->scratch.path, tier_name(trial->tier));
    AUTO(strings_free) struct strings line = {0};

    if (!runner)
        return -1;
    strings_add(&line, runner);
    add_option(&line, "--report", report);
    add_options(&line, bench, trial);
    add_command(&line, bench, trial);
    /* Wait twice the runner's timeout, so that the runner ends a slow run and cleans up. */
    if (run(trial, &line, 2 * bench->time_limit, error) < 0)
        return -1;
    return read_report(trial, report, error);
}

int trial_greet(const struct bench *bench, struct trial *trial, struct error *error)
{
    trial->verb = "hello";
    trial->argument = GREETING;
    if (trial_run(bench, trial, error) < 0)
        return -1;
    if (!after_prefix(trial->capture.output, GREETING))
        return fail(error, "the test program's output did not arrive");
    return 0;
}
