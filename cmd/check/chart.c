#include "cmd/check/measure.h"

#include <langinfo.h>
#include <locale.h>
#include <sys/param.h>

#include "cmd/check/page.h"
#include "cmd/check/probe/probe.h"

enum { INDENT = 2, LABEL_WIDTH = 9, TIME_WIDTH = 9, USUAL_WIDTH = 80, WIDEST = 120, EIGHTHS = 8 };

static const char *const keys[METRIC_COUNT] = {"startup_seconds", "compute_seconds",
                                               "files_seconds"};

char *format_time(usec_t time)
{
    if (time >= SECOND)
        return xasprintf("%.2f s", (double)time / SECOND);
    return xasprintf("%.*f ms", time < 100 * MILLISECOND ? 1 : 0, (double)time / MILLISECOND);
}

/* Without setlocale(), which would change how everything else is printed. */
static bool locale_is_utf8(void)
{
    locale_t locale = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
    bool utf8 = locale && streq(nl_langinfo_l(CODESET, locale), "UTF-8");

    if (locale)
        freelocale(locale);
    return utf8;
}

/* Even the shortest time gets a visible bar. */
static char *make_bar(double share, int room)
{
    static const char *const blocks[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    bool utf8 = locale_is_utf8();
    int eighths = MAX((int)(share * room * EIGHTHS), utf8 ? 1 : EIGHTHS);
    char *bar = xcalloc((size_t)room + 1, sizeof("█")), *end = bar;

    for (; eighths >= EIGHTHS; eighths -= EIGHTHS)
        end = stpcpy(end, utf8 ? blocks[EIGHTHS] : "#");
    stpcpy(end, utf8 ? blocks[eighths] : "");
    return bar;
}

static void draw_bar(FILE *out, enum tier tier, usec_t time, usec_t longest)
{
    int room = MIN(page_width(out) ?: USUAL_WIDTH, WIDEST) - INDENT - LABEL_WIDTH - TIME_WIDTH - 2;
    AUTO_FREE char *figure = format_time(time);
    AUTO_FREE char *bar = make_bar((double)time / (double)longest, MAX(room, 1));

    fprintf(out, "%*s%-*s%*s ", INDENT, "", LABEL_WIDTH, tier_name(tier), TIME_WIDTH, figure);
    page_cell(out, CYAN, 0, bar);
    fputc('\n', out);
}

static void draw_metric(FILE *out, const struct measurement *measurement, enum metric metric)
{
    const struct timing *tiers = measurement->tiers;
    usec_t longest = 0;

    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        if (tiers[tier].measured)
            longest = MAX(longest, tiers[tier].times[metric]);
    for (enum tier tier = 0; longest && tier < TIER_COUNT; tier++)
        if (tiers[tier].measured)
            draw_bar(out, tier, tiers[tier].times[metric], longest);
}

void measurement_draw(FILE *out, const struct measurement *measurement)
{
    page_prose(out, 0, "Start-up: a trivial program, from start to end");
    draw_metric(out, measurement, METRIC_STARTUP);
    page_prose(out, 0, "Computing: %d million rounds of arithmetic", COMPUTE_MILLIONS);
    draw_metric(out, measurement, METRIC_COMPUTE);
    page_prose(out, 0, "Files: opening and reading a granted one %d times", PROBE_FILE_ROUNDS);
    draw_metric(out, measurement, METRIC_FILES);
    page_prose(out, 0, "These are medians, and shorter is better.%s",
               measurement->tiers[TIER_VM].measured && measurement->emulated
                   ? " The vm tier is emulated here."
                   : "");
    for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
        AUTO_FREE char *reason = reason_of(&measurement->tiers[tier].error);

        if (!measurement->tiers[tier].measured)
            page_prose(out, 0, "Not measured: %s: %s", tier_name(tier), reason);
    }
}

void measurement_put(struct json_writer *json, const struct measurement *measurement)
{
    json_open_object(json, "measurements");
    for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
        const struct timing *timing = &measurement->tiers[tier];

        json_open_object(json, tier_name(tier));
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
            if (timing->measured)
                json_put_seconds(json, keys[metric], timing->times[metric]);
            else
                json_put_null(json, keys[metric]);
        json_put_string(json, "reason", timing->measured ? NULL : timing->error.text);
        json_close_object(json);
    }
    json_close_object(json);
}

void measurement_write(FILE *out, const struct measurement *measurement, bool json)
{
    if (!json) {
        measurement_draw(out, measurement);
        return;
    }
    struct json_writer *writer = page_open_json();

    measurement_put(writer, measurement);
    page_close_json(out, writer);
}
