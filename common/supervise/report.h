/* The report, as sbx-report(5) describes it. */
#pragma once

#include "supervise/outcome.h"

char *report_format(const struct policy *policy, const char *id, const struct engine *engine,
                    const struct outcome *outcome);
