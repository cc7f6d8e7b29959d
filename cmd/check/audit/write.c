#include "cmd/check/audit/audit.h"

#include "cmd/check/page.h"

enum { SEVERITY_WIDTH = 9 };

static const struct {
    const char *name;
    enum colour colour;
} severities[SEVERITY_COUNT] = {
    [SEVERITY_SERIOUS] = {"serious", RED},
    [SEVERITY_WARNING] = {"warning", YELLOW},
    [SEVERITY_NOTE] = {"note", PLAIN},
};

static void write_text(FILE *out, const struct audit *audit)
{
    size_t warnings = audit_count(audit, SEVERITY_WARNING);
    size_t notes = audit_count(audit, SEVERITY_NOTE);

    for (size_t i = 0; i < audit->count; i++) {
        const struct finding *finding = &audit->findings[i];

        page_cell(out, severities[finding->severity].colour, SEVERITY_WIDTH,
                  severities[finding->severity].name);
        page_prose(out, SEVERITY_WIDTH, "%s", finding->message);
        page_line(out, SEVERITY_WIDTH, "fix: %s", finding->fix);
    }
    fprintf(out, "%s%zu serious, %zu warning%s, %zu note%s\n", audit->count ? "\n" : "",
            audit_count(audit, SEVERITY_SERIOUS), warnings, warnings == 1 ? "" : "s", notes,
            notes == 1 ? "" : "s");
}

static void put_finding(struct json_writer *json, const struct finding *finding)
{
    json_open_object(json, NULL);
    json_put_string(json, "severity", severities[finding->severity].name);
    json_put_string(json, "kind", finding->kind);
    json_put_string(json, "subject", finding->subject);
    json_put_string(json, "message", finding->message);
    json_put_string(json, "fix", finding->fix);
    json_close_object(json);
}

void audit_write(FILE *out, const struct audit *audit, bool json)
{
    if (!json) {
        write_text(out, audit);
        return;
    }
    struct json_writer *writer = page_open_json();

    json_put_string(writer, "tier", tier_name(audit->policy->tier));
    json_put_bool(writer, "passed", !audit_count(audit, SEVERITY_SERIOUS));
    json_open_array(writer, "findings");
    for (size_t i = 0; i < audit->count; i++)
        put_finding(writer, &audit->findings[i]);
    json_close_array(writer);
    page_close_json(out, writer);
}
