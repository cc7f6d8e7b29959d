/* Sizes, durations and numbers. */
#include <ctype.h>

#include "../fuzz.h"
#include "base/units.h"

static const struct unit {
    int (*parse)(const char *text, uint64_t *value, struct error *error);
    char *(*format)(uint64_t value);
} units[] = {
    {parse_size, format_size},
    {parse_duration, format_duration},
    {parse_count, format_count},
    {parse_thousandths, format_thousandths},
};

static void require_reads_back(const struct unit *unit, uint64_t value)
{
    AUTO_FREE char *text = unit->format(value);
    struct error error;
    uint64_t again;

    require(unit->parse(text, &again, &error) == 0 && again == value);
}

static void run(const char *data, size_t size)
{
    struct error error;
    uint64_t value, bits = 0;

    memcpy(&bits, data, size < sizeof(bits) ? size : sizeof(bits));
    for (const struct unit *unit = units; unit < units + COUNT(units); unit++) {
        require_reads_back(unit, bits & INT64_MAX);
        if (unit->parse(data, &value, &error) < 0)
            continue;
        require(value <= INT64_MAX);
        /* Zero turns a limit off. */
        require((value != 0) == (isdigit((unsigned char)data[strspn(data, "0.")]) != 0));
        require_reads_back(unit, value);
    }
    AUTO_FREE char *rough = format_rough_size(bits);

    require(strlen(rough) <= strlen("1023K"));
}

const struct target units_target = {.name = "units", .run = run};
