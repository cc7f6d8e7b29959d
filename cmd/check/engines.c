/* The probe of a tier: a trivial program under its runner, and its engine's version. */
#include <ctype.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "base/install.h"
#include "cmd/check/probes.h"
#include "engine/gvisor/runsc.h"
#include "engine/js/deno.h"
#include "engine/vm/monitor.h"

static char *find_qemu(struct error *error)
{
    struct installation installation = {0};

#ifdef HAVE_VM
    qemu_monitor.find(&installation, error);
#else
    (void)error;
#endif
    return installation.program;
}

static char *find_wasmtime(struct error *error)
{
    (void)error;
    return own_file("wasm", "wasm-engine");
}

#define ROW(constant, word, runner, options, is_native, engine, find) {engine, find},

static const struct {
    const char *name;
    char *(*find)(struct error *error); /* the program that the runner would use */
} engines[] = {TIERS(ROW)};

const char *engine_name(enum tier tier)
{
    return engines[tier].name;
}

/* The version is on the first line: the word after "version", or else the second word. */
static void take_version(struct result *result, char *text)
{
    text[strcspn(text, "\n")] = '\0';
    const char *before = strstr(text, "version ") ?: text;
    const char *word = strchr(before, ' ');

    if (word)
        snprintf(result->detail, sizeof(result->detail), "%.*s", (int)strcspn(word + 1, " "),
                 word + 1);
}

static void find_version(const struct bench *bench, enum tier tier, struct result *result)
{
    static char option[] = "--version";
    AUTO(capture_free) struct capture capture = {0};
    struct utsname system;
    struct error ignored;

    if (!engines[tier].find) {
        if (uname(&system) == 0)
            snprintf(result->detail, sizeof(result->detail), "%s", system.release);
        return;
    }
    AUTO_FREE char *program = engines[tier].find(&ignored);

    if (program &&
        subprocess_capture((struct subprocess){.arguments = (char *[]){program, option, NULL}},
                           1 << 20, bench->time_limit, &capture, &ignored) == 0 &&
        capture.status == 0)
        take_version(result, capture.output);
}

int probe_tier(const struct bench *bench, enum tier tier, struct result *result)
{
    AUTO(trial_free) struct trial trial = {.tier = tier, .once = true};
    int outcome = trial_greet(bench, &trial, &result->error);

    memcpy(result->mode, trial.mode, sizeof(result->mode));
    find_version(bench, tier, result);
    return outcome;
}
