#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define KILO UINT64_C(1000)
#define GIGA (KILO * KILO * KILO)
#define POWER(bits) (UINT64_C(1) << (bits))

struct unit {
    const char *suffix;
    uint64_t factor;
};

struct quantity {
    const char *description;
    const struct unit *units; /* ends with {0}; of equally short spellings the first is printed */
    bool whole;               /* a remainder is an error */
};

/* clang-format off */
static const struct quantity sizes = {
    .description = "a size, such as 512M or 1.5G",
    .units = (const struct unit[]){
        {"E", POWER(60)}, {"EiB", POWER(60)}, {"Ei", POWER(60)}, {"EB", GIGA * GIGA},
        {"P", POWER(50)}, {"PiB", POWER(50)}, {"Pi", POWER(50)}, {"PB", GIGA * KILO * KILO},
        {"T", POWER(40)}, {"TiB", POWER(40)}, {"Ti", POWER(40)}, {"TB", GIGA * KILO},
        {"G", POWER(30)}, {"GiB", POWER(30)}, {"Gi", POWER(30)}, {"GB", GIGA},
        {"M", POWER(20)}, {"MiB", POWER(20)}, {"Mi", POWER(20)}, {"MB", KILO * KILO},
        {"K", POWER(10)}, {"KiB", POWER(10)}, {"Ki", POWER(10)}, {"KB", KILO},
        {"", 1}, {"B", 1}, {0},
    },
};

static const struct quantity durations = {
    .description = "a duration, such as 500ms, 30s, 1.5m, 2h or 1d",
    .units = (const struct unit[]){
        {"d", 86400 * SECOND}, {"h", 3600 * SECOND}, {"m", 60 * SECOND}, {"s", SECOND},
        {"ms", MILLISECOND}, {"", SECOND}, {0},
    },
};
/* clang-format on */

static const struct quantity counts = {"a whole number", (const struct unit[]){{"", 1}, {0}}, true};

static const struct quantity fractions = {"a number, such as 2 or 0.5",
                                          (const struct unit[]){{"", 1000}, {0}}, false};

/* A number kept as its digits, since a double cannot hold every 63-bit value. */
struct decimal {
    char *digits;
    long point; /* how many digits stand before the point; may lie outside `digits` */
};

/* Reads an exponent, which programs that write JSON may use. A lone E is a unit. */
static const char *scan_exponent(const char *text, long *point)
{
    enum { FAR = 1000 };
    char *end;

    if (tolower((unsigned char)*text) != 'e' || isspace((unsigned char)text[1]))
        return text;
    long exponent = strtol(text + 1, &end, 10);

    if (end == text + 1)
        return text;
    *point += exponent > FAR ? FAR : exponent < -FAR ? -FAR : exponent;
    return end;
}

/* Returns what follows the number. */
static const char *scan_decimal(const char *text, struct decimal *number)
{
    size_t whole = strspn(text, DIGITS);
    const char *rest = text + whole + (text[whole] == '.');
    size_t fraction = strspn(rest, DIGITS);

    number->digits = xasprintf("%.*s%.*s", (int)whole, text, (int)fraction, rest);
    number->point = (long)whole;
    return scan_exponent(rest + fraction, &number->point);
}

/* Multiplies, rounding down. Returns false above INT64_MAX. */
static bool scale(struct decimal number, uint64_t factor, uint64_t *product, bool *exact)
{
    long length = (long)strlen(number.digits);
    int64_t whole = 0;
    uint64_t part = 0;

    for (long i = 0; i < number.point; i++)
        if (__builtin_mul_overflow(whole, 10, &whole) ||
            __builtin_add_overflow(whole, i < length ? number.digits[i] - '0' : 0, &whole))
            return false;
    *exact = true;
    for (long i = length - 1; i >= number.point; i--) {
        part += i < 0 ? 0 : (uint64_t)(number.digits[i] - '0') * factor;
        *exact = *exact && part % 10 == 0;
        part /= 10;
    }
    if (__builtin_mul_overflow(whole, factor, &whole) ||
        __builtin_add_overflow(whole, part, &whole))
        return false;
    *product = (uint64_t)whole;
    return true;
}

static const struct unit *find_unit(const struct quantity *quantity, const char *suffix)
{
    for (const struct unit *unit = quantity->units; unit->suffix; unit++)
        if (strcasecmp(unit->suffix, suffix) == 0)
            return unit;
    return NULL;
}

static int parse(const struct quantity *quantity, const char *text, uint64_t *value,
                 struct error *error)
{
    struct decimal number;
    const char *suffix = scan_decimal(text, &number);
    AUTO_FREE char *digits = number.digits;
    const struct unit *unit = find_unit(quantity, suffix + strspn(suffix, " "));
    uint64_t product;
    bool exact;

    if (*digits && unit && !scale(number, unit->factor, &product, &exact))
        return fail(error, "'%s' is too large", text);
    if (!*digits || !unit || (quantity->whole && !exact))
        return fail(error, "'%s' is not %s", text, quantity->description);
    *value = product ?: !exact;
    return 0;
}

/* `value` in `unit` with at most three decimals, or NULL if that would be inexact. */
static char *spell(uint64_t value, const struct unit *unit)
{
    uint64_t rest = value % unit->factor;
    char decimals[sizeof(".000")] = "";

    for (size_t i = 1; rest; i++, rest %= unit->factor) {
        if (i == sizeof(decimals) - 1)
            return NULL;
        rest *= 10;
        decimals[0] = '.';
        decimals[i] = DIGITS[rest / unit->factor];
    }
    return xasprintf("%" PRIu64 "%s%s", value / unit->factor, decimals, unit->suffix);
}

static char *format(const struct quantity *quantity, uint64_t value)
{
    char *best = NULL;

    if (value == 0)
        return xstrdup("0");
    for (const struct unit *unit = quantity->units; unit->suffix; unit++) {
        /* A bare number of seconds is shorter, but says less. */
        if (quantity == &durations && !*unit->suffix)
            continue;
        AUTO_FREE char *spelling = spell(value, unit);

        if (spelling && (!best || strlen(spelling) < strlen(best))) {
            free(best);
            best = take_pointer(&spelling);
        }
    }
    return best;
}

int parse_size(const char *text, uint64_t *bytes, struct error *error)
{
    return parse(&sizes, text, bytes, error);
}

int parse_duration(const char *text, usec_t *duration, struct error *error)
{
    return parse(&durations, text, duration, error);
}

int parse_count(const char *text, uint64_t *count, struct error *error)
{
    return parse(&counts, text, count, error);
}

int parse_thousandths(const char *text, uint64_t *thousandths, struct error *error)
{
    return parse(&fractions, text, thousandths, error);
}

char *format_size(uint64_t bytes)
{
    return format(&sizes, bytes);
}

char *format_duration(usec_t duration)
{
    return format(&durations, duration);
}

char *format_count(uint64_t count)
{
    return format(&counts, count);
}

char *format_thousandths(uint64_t thousandths)
{
    return format(&fractions, thousandths);
}

char *format_rough_size(uint64_t bytes)
{
    const char *unit = "KMGTPE";
    double size = (double)bytes / 1024;

    while (size >= 1023.5) {
        size /= 1024;
        unit++;
    }
    return bytes ? xasprintf("%.*f%c", size < 9.95, size, *unit) : xstrdup("0");
}

char *format_instant(usec_t instant)
{
    char text[sizeof("2000-01-01T00:00:00Z")] = "";
    struct tm parts;

    strftime(text, sizeof(text), "%FT%TZ", gmtime_r(&(time_t){(time_t)(instant / SECOND)}, &parts));
    return xstrdup(text);
}
