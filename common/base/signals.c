#include "base/signals.h"

#include <ctype.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* The value of a string of digits, or -1 if it is anything else or above `largest`. */
static int small_number(const char *text, int largest)
{
    char *end;
    long value = strtol(text, &end, 10);

    return isdigit((unsigned char)*text) && !*end && value <= largest ? (int)value : -1;
}

/* For what follows RTMIN or RTMAX: nothing, or `sign` and a distance. */
static int real_time(int base, char sign, const char *text)
{
    if (!*text)
        return base;
    int distance = *text == sign ? small_number(text + 1, SIGRTMAX - SIGRTMIN) : -1;

    if (distance < 0)
        return -1;
    return sign == '+' ? base + distance : base - distance;
}

static int by_name(const char *name)
{
    if (strncasecmp(name, "SIG", 3) == 0)
        name += 3;
    if (strncasecmp(name, "RTMIN", 5) == 0)
        return real_time(SIGRTMIN, '+', name + 5);
    if (strncasecmp(name, "RTMAX", 5) == 0)
        return real_time(SIGRTMAX, '-', name + 5);
    /* Shells list IO, which glibc calls POLL. */
    if (strcasecmp(name, "IO") == 0)
        return SIGIO;
    for (int number = 1; number < SIGRTMIN; number++)
        if (sigabbrev_np(number) && strcasecmp(name, sigabbrev_np(number)) == 0)
            return number;
    return -1;
}

int parse_signal(const char *text, int *number, struct error *error)
{
    int found = isdigit((unsigned char)*text) ? small_number(text, SIGRTMAX) : by_name(text);

    if (found < 0)
        return fail(error, "'%s' is not a signal, such as TERM, HUP or 9", text);
    *number = found;
    return 0;
}

bool signal_asks_to_end(int number)
{
    return number == SIGKILL || number == SIGTERM || number == SIGINT || number == SIGQUIT ||
           number == SIGHUP;
}
