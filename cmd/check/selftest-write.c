#include "cmd/check/selftest.h"

#include "cmd/check/page.h"

enum { INDENT = 2, STATE_WIDTH = 10, ATTEMPT_WIDTH = 37 };

static const struct {
    const char *key, *word;
    enum colour colour;
} states[] = {
    [BOUNDARY_UNPROVEN] = {"unproven", "UNPROVEN", YELLOW},
    [BOUNDARY_HELD] = {"held", "held", GREEN},
    [BOUNDARY_BREACHED] = {"breached", "BREACHED", RED},
    [BOUNDARY_NOT_APPLICABLE] = {"not-applicable", "-", PLAIN},
};

static void write_boundary(FILE *out, const struct boundary_text *text,
                           const struct boundary_result *result)
{
    const int margin = INDENT + STATE_WIDTH + ATTEMPT_WIDTH;

    page_cell(out, PLAIN, INDENT, "");
    page_cell(out, states[result->state].colour, STATE_WIDTH, states[result->state].word);
    page_cell(out, PLAIN, ATTEMPT_WIDTH, text->attempt);
    if (result->state == BOUNDARY_HELD)
        page_prose(out, margin, "works %s", text->control);
    else
        page_prose(out, margin, "%s%s",
                   result->state == BOUNDARY_NOT_APPLICABLE ? "does not apply: " : "",
                   result->why.text);
}

static void write_tier(FILE *out, const struct selftest *selftest, enum tier tier)
{
    page_cell(out, BOLD, 0, tier_name(tier));
    fputc('\n', out);
    if (!selftest_covers(selftest, tier))
        page_line(out, INDENT, "not tested: %s", selftest->survey->subjects[tier].error.text);
    for (size_t i = 0; selftest_covers(selftest, tier) && i < BOUNDARY_COUNT; i++)
        write_boundary(out, boundary_text(i), &selftest->boundaries[tier][i]);
    fputc('\n', out);
}

static void write_text(FILE *out, const struct selftest *selftest)
{
    for (size_t tier = 0; tier < TIER_COUNT; tier++)
        if (selftest->tiers & TIER_SUBJECT(tier))
            write_tier(out, selftest, tier);
    page_line(out, 0, "%s: %u held, %u breached, %u unproven",
              selftest_passed(selftest) ? "Passed" : "Failed",
              selftest_count(selftest, BOUNDARY_HELD), selftest_count(selftest, BOUNDARY_BREACHED),
              selftest_count(selftest, BOUNDARY_UNPROVEN));
}

static void put_boundary(struct json_writer *json, const struct boundary_text *text,
                         const struct boundary_result *result)
{
    json_open_object(json, text->name);
    json_put_string(json, "result", states[result->state].key);
    json_put_string(json, "attempt", text->attempt);
    json_put_string(json, "control",
                    result->state == BOUNDARY_NOT_APPLICABLE ? NULL : text->control);
    json_put_string(json, "reason", result->state == BOUNDARY_HELD ? NULL : result->why.text);
    json_close_object(json);
}

static void put_tier(struct json_writer *json, const struct selftest *selftest, enum tier tier)
{
    bool tested = selftest_covers(selftest, tier);

    json_open_object(json, tier_name(tier));
    json_put_bool(json, "available", tested);
    json_put_string(json, "reason", tested ? NULL : selftest->survey->subjects[tier].error.text);
    json_open_object(json, "probes");
    for (size_t i = 0; tested && i < BOUNDARY_COUNT; i++)
        put_boundary(json, boundary_text(i), &selftest->boundaries[tier][i]);
    json_close_object(json);
    json_close_object(json);
}

void selftest_write(FILE *out, const struct selftest *selftest, bool json)
{
    if (!json) {
        write_text(out, selftest);
        return;
    }
    struct json_writer *writer = page_open_json();

    json_put_bool(writer, "passed", selftest_passed(selftest));
    json_open_object(writer, "tiers");
    for (size_t tier = 0; tier < TIER_COUNT; tier++)
        if (selftest->tiers & TIER_SUBJECT(tier))
            put_tier(writer, selftest, tier);
    json_close_object(writer);
    page_close_json(out, writer);
}
