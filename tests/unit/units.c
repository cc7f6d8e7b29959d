/* Sizes, durations, numbers and signals. */
#include <signal.h>

#include "base/signals.h"
#include "base/units.h"
#include "tap.h"

typedef int parser(const char *text, uint64_t *value, struct error *error);

static const struct {
    parser *parse;
    const char *text;
    uint64_t value;
} good[] = {
    {parse_size, "0", 0},
    {parse_size, "010", 10},
    {parse_size, "7b", 7},
    {parse_size, "512M", 512 << 20},
    {parse_size, "1GiB", 1 << 30},
    {parse_size, "64Mi", 64 << 20},
    {parse_size, "1.5g", 3 << 29},
    {parse_size, "2 kB", 2000},
    {parse_size, "1E", UINT64_C(1) << 60},
    {parse_size, "1e3", 1000},
    {parse_size, "0.0001K", 1},
    {parse_size, "7.999999999999999999999E", INT64_MAX},
    {parse_size, "9223372036854775807", INT64_MAX},
    {parse_duration, "90", 90 * SECOND},
    {parse_duration, ".5S", SECOND / 2},
    {parse_duration, "2m", 120 * SECOND},
    {parse_duration, "250ms", SECOND / 4},
    {parse_duration, "1.5h", 5400 * SECOND},
    {parse_duration, "1d", 86400 * SECOND},
    {parse_duration, "1e-05", 10},
    {parse_duration, "1e-99999999999999999999", 1},
    {parse_duration, "0.000", 0},
    {parse_count, "64", 64},
    {parse_count, "64.0", 64},
    {parse_thousandths, "0.5", 500},
    {parse_thousandths, "0.0001", 1},
};

static const struct {
    parser *parse;
    const char *text, *reason;
} bad[] = {
    {parse_size, "", "not a size"},
    {parse_size, ".", "not a size"},
    {parse_size, "M", "not a size"},
    {parse_size, "-1", "not a size"},
    {parse_size, "1,5G", "not a size"},
    {parse_size, "1.2.3", "not a size"},
    {parse_size, "0x10", "not a size"},
    {parse_size, "1GG", "not a size"},
    {parse_size, "8E", "too large"},
    {parse_size, "9223372036854775808", "too large"},
    {parse_size, "1e99999999999999999999", "too large"},
    {parse_duration, "inf", "not a duration"},
    {parse_duration, "1m30s", "not a duration"},
    {parse_duration, "999999999d", "too large"},
    {parse_count, "1.5", "not a whole number"},
    {parse_count, "1k", "not a whole number"},
    {parse_thousandths, "50%", "not a number"},
};

static const struct {
    char *(*format)(uint64_t value);
    uint64_t value;
    const char *text;
} spellings[] = {
    {format_size, 0, "0"},
    {format_size, 1025, "1025"},
    {format_size, 256 << 20, "256M"},
    {format_size, 3 << 29, "1.5G"},
    {format_size, 2000000, "2MB"},
    {format_duration, 1, "0.001ms"},
    {format_duration, 90 * SECOND, "90s"},
    {format_duration, 7200 * SECOND, "2h"},
    {format_thousandths, 2050, "2.05"},
};

static const struct {
    const char *text;
    int number; /* -1: refused */
} signals[] = {
    {"0", 0},      {"9", SIGKILL}, {"TERM", SIGTERM}, {"sighup", SIGHUP},
    {"IO", SIGIO}, {"", -1},       {"SIG", -1},       {"-9", -1},
    {"9x", -1},    {"999", -1},    {"RTMIN-1", -1},   {"RTMIN+99", -1},
};

static int signal_number(const char *text)
{
    struct error error;
    int number;

    return parse_signal(text, &number, &error) == 0 ? number : -1;
}

static bool round_trips(char *(*format)(uint64_t), parser *parse)
{
    struct error error;

    for (uint64_t seed = 1; seed < 300; seed++)
        for (uint64_t value = seed, back; value < INT64_MAX / 10; value *= seed % 2 ? 2 : 10) {
            AUTO_FREE char *text = format(value);

            if (parse(text, &back, &error) < 0 || back != value)
                return false;
        }
    return true;
}

int main(void)
{
    struct error error;
    uint64_t value;

    for (size_t i = 0; i < COUNT(good); i++)
        check(good[i].parse(good[i].text, &value, &error) == 0 && value == good[i].value,
              "reads '%s'", good[i].text);
    for (size_t i = 0; i < COUNT(bad); i++)
        check_contains(bad[i].parse(bad[i].text, &value, &error) < 0 ? error.text : NULL,
                       bad[i].reason, "refuses '%s'", bad[i].text);
    for (size_t i = 0; i < COUNT(spellings); i++) {
        AUTO_FREE char *text = spellings[i].format(spellings[i].value);

        check_text(text, spellings[i].text, "spells %s", spellings[i].text);
    }
    check(round_trips(format_size, parse_size), "sizes round-trip");
    check(round_trips(format_duration, parse_duration), "durations round-trip");
    check(round_trips(format_thousandths, parse_thousandths), "fractions round-trip");

    for (size_t i = 0; i < COUNT(signals); i++)
        check(signal_number(signals[i].text) == signals[i].number, "signal '%s'", signals[i].text);
    check(signal_number("RTMIN+2") == SIGRTMIN + 2, "signal RTMIN+2");
    check(signal_number("SIGRTMAX") == SIGRTMAX, "signal SIGRTMAX");
    return tap_done();
}
