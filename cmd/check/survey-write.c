#include "cmd/check/survey.h"

#include "cmd/check/page.h"
#include "tier/tier.h"

enum { NAME_WIDTH = 17, STATUS_WIDTH = 7, MARGIN = NAME_WIDTH + STATUS_WIDTH };

static char *find_remedy(size_t subject, const struct error *error)
{
    if (remedy_of(error))
        return xstrdup(remedy_of(error));
    if (strstr(error->text, ", which SBX_"))
        return xstrdup("correct that variable, or unset it");
    if (subject >= TIER_COUNT)
        return xstrdup("see 'Host requirements' in sbx(7)");
    return xasprintf("see 'Host requirements' in sbx(7), and %s(1); its -v shows what it tries",
                     tier_runner(subject));
}

static char *describe_tier(const struct survey *survey, enum tier tier)
{
    const struct result *result = &survey->subjects[tier];
    const char *version = *result->detail ? result->detail : "of unknown version";

    if (tier == TIER_VM)
        return xasprintf("%s %s, %s", engine_name(tier), version,
                         survey_emulates(survey)
                             ? "emulated: less speed and weaker isolation than KVM"
                             : "on KVM");
    return xasprintf("%s %s%s%s", engine_name(tier), version, *result->mode ? ", platform " : "",
                     result->mode);
}

/* Gives a long remedy only once, since one cause often makes many probes fail. */
static char *shorten_remedy(const struct survey *survey, size_t subject)
{
    enum { SHORT = 60 };
    const char *own = remedy_of(&survey->subjects[subject].error);

    for (size_t i = 0; own && strlen(own) > SHORT && i < subject; i++)
        if (!survey->subjects[i].available &&
            streq(remedy_of(&survey->subjects[i].error) ?: "", own))
            return xasprintf("as for %s", subject_name(i));
    return find_remedy(subject, &survey->subjects[subject].error);
}

static void write_unavailable(FILE *out, const struct survey *survey, size_t subject)
{
    const struct result *result = &survey->subjects[subject];
    AUTO_FREE char *reason = reason_of(&result->error);
    AUTO_FREE char *remedy = shorten_remedy(survey, subject);

    page_cell(out, RED, STATUS_WIDTH, "no");
    page_prose(out, MARGIN, "%s", reason);
    if (subject >= TIER_COUNT)
        page_line(out, MARGIN, "needed for: %s", feature_purpose(subject - TIER_COUNT));
    else if (*result->detail && subject != TIER_PROCESS)
        page_line(out, MARGIN, "engine: %s %s", engine_name(subject), result->detail);
    page_line(out, MARGIN, "remedy: %s", remedy);
}

static void write_row(FILE *out, const struct survey *survey, size_t subject)
{
    const struct result *result = &survey->subjects[subject];

    page_cell(out, PLAIN, NAME_WIDTH, subject_name(subject));
    if (!result->available) {
        write_unavailable(out, survey, subject);
        return;
    }
    AUTO_FREE char *detail =
        subject < TIER_COUNT ? describe_tier(survey, subject) : xstrdup(result->detail);

    page_cell(out, GREEN, *detail ? STATUS_WIDTH : 0, "yes");
    page_prose(out, MARGIN, "%s", detail);
}

static void write_section(FILE *out, const struct survey *survey, const char *title, size_t first,
                          size_t end)
{
    page_cell(out, BOLD, NAME_WIDTH, title);
    page_cell(out, BOLD, STATUS_WIDTH, "WORKS");
    page_cell(out, BOLD, 0, "DETAIL");
    fputc('\n', out);
    for (size_t i = first; i < end; i++)
        write_row(out, survey, i);
}

static const char *unless_empty(const char *text)
{
    return *text ? text : NULL;
}

static void put_subject(struct json_writer *json, size_t subject, const struct result *result)
{
    AUTO_FREE char *reason = result->available ? NULL : reason_of(&result->error);
    AUTO_FREE char *remedy = result->available ? NULL : find_remedy(subject, &result->error);

    json_open_object(json, subject_name(subject));
    json_put_bool(json, "available", result->available);
    if (subject < TIER_COUNT) {
        json_put_string(json, "engine", engine_name(subject));
        json_put_string(json, "engine_version", unless_empty(result->detail));
    } else {
        json_put_string(json, "detail", result->available ? unless_empty(result->detail) : NULL);
        json_put_string(json, "needed_for", feature_purpose(subject - TIER_COUNT));
    }
    if (subject == TIER_VM || subject == TIER_GVISOR)
        json_put_string(json, subject == TIER_VM ? "accel" : "platform",
                        result->available ? unless_empty(result->mode) : NULL);
    json_put_string(json, "reason", reason);
    json_put_string(json, "remedy", remedy);
    json_close_object(json);
}

static void put_section(struct json_writer *json, const struct survey *survey, const char *key,
                        size_t first, size_t end)
{
    json_open_object(json, key);
    for (size_t i = first; i < end; i++)
        put_subject(json, i, &survey->subjects[i]);
    json_close_object(json);
}

void survey_write(FILE *out, const struct survey *survey, bool json)
{
    if (!json) {
        write_section(out, survey, "TIER", 0, TIER_COUNT);
        fputc('\n', out);
        write_section(out, survey, "FEATURE", TIER_COUNT, SUBJECT_COUNT);
        return;
    }
    struct json_writer *writer = page_open_json();

    put_section(writer, survey, "tiers", 0, TIER_COUNT);
    put_section(writer, survey, "features", TIER_COUNT, SUBJECT_COUNT);
    page_close_json(out, writer);
}
