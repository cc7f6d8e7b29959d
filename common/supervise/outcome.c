#include "supervise/outcome.h"

#include "base/units.h"

enum {
    STATUS_TIME = 124,
    STATUS_SIGNAL = 128,
    STATUS_TRAP = 134,
    STATUS_MEMORY = 137,
    STATUS_OUTPUT = 153
};

static const struct {
    const char *name;
    int status; /* 0: it depends */
} verdicts[] = {
    [VERDICT_EXITED] = {"exited", 0},
    [VERDICT_SIGNALED] = {"signaled", 0},
    [VERDICT_KILLED] = {"killed", 0},
    [VERDICT_TIMEOUT] = {"timeout", STATUS_TIME},
    [VERDICT_CPU_TIME] = {"cpu-time", STATUS_TIME},
    [VERDICT_FUEL] = {"fuel", STATUS_TIME},
    [VERDICT_MEMORY] = {"memory", STATUS_MEMORY},
    [VERDICT_OUTPUT] = {"output", STATUS_OUTPUT},
    [VERDICT_TRAP] = {"trap", STATUS_TRAP},
    [VERDICT_ERROR] = {"error", 0},
};

const char *verdict_name(enum verdict verdict)
{
    return verdicts[verdict].name;
}

int outcome_status(const struct outcome *outcome)
{
    const struct ending *ending = &outcome->ending;

    if (ending->verdict == VERDICT_ERROR)
        return outcome->error.status;
    if (ending->verdict == VERDICT_EXITED)
        return ending->exit_code;
    return verdicts[ending->verdict].status ?: STATUS_SIGNAL + ending->signal;
}

static char *limit_line(const char *what, const char *option, char *value)
{
    AUTO_FREE char *owned = value;

    return xasprintf("%s (%s %s)", what, option, owned);
}

char *outcome_message(const struct outcome *outcome)
{
    const struct enforced *limits = &outcome->enforced;

    switch (outcome->ending.verdict) {
    case VERDICT_TIMEOUT:
        return limit_line("out of time", "--timeout", format_duration(limits->timeout));
    case VERDICT_CPU_TIME:
        return limit_line("out of CPU time", "--cpu-time", format_duration(limits->cpu_time));
    case VERDICT_FUEL:
        return xstrdup("out of fuel (--fuel)");
    case VERDICT_MEMORY:
        if (!limits->memory)
            return xstrdup("out of memory");
        return limit_line("out of memory", "--memory", format_size(limits->memory));
    case VERDICT_OUTPUT:
        return limit_line("too much output", "--max-output", format_size(limits->max_output));
    case VERDICT_ERROR:
        return xstrdup(outcome->error.text);
    default:
        return NULL;
    }
}
