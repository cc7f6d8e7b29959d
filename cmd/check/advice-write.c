#include "cmd/check/advice.h"

#include "base/text.h"
#include "cmd/check/page.h"

enum { INDENT = 2, RANK_WIDTH = 3, TIER_WIDTH = 9 };

#define NOTHING_FITS                                                                               \
    "No tier on this host is fit for this job. Fix one that does not work, or use another host "   \
    "or a hosted service: see 'Choosing a tier' in sbx(7)."

static const struct {
    const char *key, *heading;
} criteria[CRITERION_COUNT] = {
    [BY_ISOLATION] = {"isolation", "ISOLATION  "},
    [BY_STARTUP] = {"startup", "START-UP  "},
    [BY_RUNTIME] = {"runtime", "RUN TIME  "},
    [BY_COMPATIBILITY] = {"compatibility", "COMPATIBILITY"},
};

static void append(char **text, const char *separator, const char *more)
{
    AUTO_FREE char *shorter = *text;

    *text = shorter ? xasprintf("%s%s%s", shorter, separator, more) : xstrdup(more);
}

/* The recommended command, quoted for a shell, without the operand. */
static char *command_line(const struct advice *advice)
{
    char *line = NULL;

    for (size_t i = 0; i < advice->command.count; i++) {
        AUTO_FREE char *word = text_quote(advice->command.items[i]);

        append(&line, " ", word);
    }
    return line;
}

static void write_question(FILE *out, const struct question *question)
{
    AUTO_FREE char *needs = NULL;

    for (enum need need = 0; need < NEED_COUNT; need++)
        if (question->needs[need])
            append(&needs, ",", need_name(need));
    page_prose(out, 0,
               "For --trust %s --workload %s --priority %s%s%s:", trust_name(question->trust),
               workload_name(question->workload), priority_name(question->priority),
               needs ? " --needs " : "", needs ?: "");
}

static void write_choice(FILE *out, const struct advice *advice)
{
    AUTO_FREE char *line = command_line(advice);

    page_line(out, 0, "Use the %s tier:", tier_name(advice->candidates[0].tier));
    fputc('\n', out);
    page_line(out, 2 * INDENT, "%s %s", line, advice->operand);
    for (size_t i = 0; i < advice->cautions.count; i++) {
        fputs(i ? "" : "\n", out);
        page_cell(out, YELLOW, (int)strlen("Caution: "), "Caution:");
        page_prose(out, (int)strlen("Caution: "), "%s", advice->cautions.items[i]);
    }
}

static void write_grades(FILE *out, const struct advice *advice)
{
    fprintf(out, "\n%*s", RANK_WIDTH, "");
    page_cell(out, BOLD, TIER_WIDTH, "TIER");
    for (enum criterion i = 0; i < CRITERION_COUNT; i++)
        page_cell(out, BOLD, 0, criteria[i].heading);
    for (size_t rank = 0; rank < advice->fit; rank++) {
        const struct candidate *candidate = &advice->candidates[rank];

        fprintf(out, "\n%-*zu%-*s", RANK_WIDTH, rank + 1, TIER_WIDTH, tier_name(candidate->tier));
        for (enum criterion i = 0; i < CRITERION_COUNT; i++)
            fprintf(out, "%d/%-*d", candidate->grades[i],
                    i + 1 < CRITERION_COUNT ? (int)strlen(criteria[i].heading) - 2 : 0, BEST_GRADE);
    }
    fputc('\n', out);
}

static void write_reasons(FILE *out, const struct candidate *candidate)
{
    AUTO_FREE char *text = NULL;

    for (size_t i = 0; i < candidate->reasons.count; i++)
        append(&text, " ", candidate->reasons.items[i]);
    page_cell(out, BOLD, TIER_WIDTH, tier_name(candidate->tier));
    if (candidate->objection)
        page_prose(out, TIER_WIDTH, "Ruled out: %s", candidate->objection);
    else
        page_prose(out, TIER_WIDTH, "%s", text);
}

static void write_text(FILE *out, const struct advice *advice)
{
    write_question(out, &advice->question);
    if (advice->fit) {
        write_choice(out, advice);
        write_grades(out, advice);
    } else {
        page_prose(out, 0, NOTHING_FITS);
    }
    fputc('\n', out);
    for (size_t i = 0; i < TIER_COUNT; i++)
        write_reasons(out, &advice->candidates[i]);
    if (advice->measurement) {
        fputc('\n', out);
        measurement_draw(out, advice->measurement);
    }
}

static void put_question(struct json_writer *json, const struct question *question)
{
    json_put_string(json, "trust", trust_name(question->trust));
    json_put_string(json, "workload", workload_name(question->workload));
    json_open_array(json, "needs");
    for (enum need need = 0; need < NEED_COUNT; need++)
        if (question->needs[need])
            json_put_string(json, NULL, need_name(need));
    json_close_array(json);
    json_put_string(json, "priority", priority_name(question->priority));
}

static void put_candidates(struct json_writer *json, const char *key,
                           const struct candidate *candidates, size_t count)
{
    json_open_array(json, key);
    for (const struct candidate *candidate = candidates; count--; candidate++) {
        json_open_object(json, NULL);
        json_put_string(json, "tier", tier_name(candidate->tier));
        for (enum criterion i = 0; !candidate->objection && i < CRITERION_COUNT; i++)
            json_put_integer(json, criteria[i].key, candidate->grades[i]);
        if (candidate->objection)
            json_put_string(json, "reason", candidate->objection);
        else
            json_put_strings(json, "reasons", candidate->reasons.items);
        json_close_object(json);
    }
    json_close_array(json);
}

void advice_write(FILE *out, const struct advice *advice, bool json)
{
    if (!json) {
        write_text(out, advice);
        return;
    }
    struct json_writer *writer = page_open_json();
    AUTO_FREE char *line = command_line(advice);

    json_put_string(writer, "tier", advice->fit ? tier_name(advice->candidates[0].tier) : NULL);
    json_put_string(writer, "reason",
                    advice->fit ? advice->candidates[0].reasons.items[0] : NOTHING_FITS);
    json_put_string(writer, "command", line);
    json_put_strings(writer, "arguments", advice->command.items);
    json_put_strings(writer, "cautions", advice->cautions.items);
    put_question(writer, &advice->question);
    put_candidates(writer, "ranking", advice->candidates, advice->fit);
    put_candidates(writer, "excluded", advice->candidates + advice->fit, TIER_COUNT - advice->fit);
    if (advice->measurement)
        measurement_put(writer, advice->measurement);
    page_close_json(out, writer);
}
