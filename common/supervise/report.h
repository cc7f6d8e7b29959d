/* The report, as sbx-report(5) describes it. */
#pragma once

#include "supervise/outcome.h"

/* For an exec session that found no sandbox, `id` is "" and `engine` NULL. */
char *report_format(const struct policy *policy, const char *id, const struct engine *engine,
                    const struct outcome *outcome);
