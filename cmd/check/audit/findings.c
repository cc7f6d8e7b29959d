/* The list of findings, with the most serious first. */
#include <stdarg.h>

#include "base/path.h"
#include "cmd/check/audit/steps.h"

static bool is_known(const struct audit *audit, enum severity severity, const char *kind,
                     const char *subject)
{
    for (size_t i = 0; i < audit->count; i++) {
        const struct finding *old = &audit->findings[i];
        bool covers = *subject == '/' ? path_under(subject, old->subject) != NULL
                                      : streq(subject, old->subject);

        if (old->severity <= severity && streq(old->kind, kind) && covers)
            return true;
    }
    return false;
}

void audit_add(struct audit *audit, enum severity severity, const char *kind, const char *subject,
               const char *fix, const char *format, ...)
{
    char message[8192];
    va_list arguments;
    size_t at = 0;

    if (is_known(audit, severity, kind, subject))
        return;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    while (at < audit->count && audit->findings[at].severity <= severity)
        at++;
    audit->findings = array_grow(audit->findings, audit->count, sizeof(*audit->findings));
    memmove(audit->findings + at + 1, audit->findings + at,
            (audit->count++ - at) * sizeof(*audit->findings));
    audit->findings[at] =
        (struct finding){severity, kind, xstrdup(subject), xstrdup(message), xstrdup(fix)};
}

size_t audit_count(const struct audit *audit, enum severity severity)
{
    size_t count = 0;

    for (size_t i = 0; i < audit->count; i++)
        count += audit->findings[i].severity == severity;
    return count;
}
