/* The built-in filters before they are compiled. Only the generator links this. */
#pragma once

#include "core/seccomp/compiler.h"
#include "core/seccomp/filter.h"

/* What decides a call: `action`, unless one of `rules` matches its arguments. */
struct outcome {
    uint32_t action;
    scmp_filter_ctx rules; /* NULL if the arguments do not matter */
};

enum { MAX_OUTCOMES = 16 };

struct draft {
    struct outcome outcomes[MAX_OUTCOMES]; /* the first is for calls that are not named */
    size_t count;
    unsigned char calls[CALL_LIMIT]; /* by number, an index into `outcomes` */
};

/* These fill a zeroed draft. A fault in their tables ends the process, and so the build. */
void draft_process_filter(struct draft *draft, enum filter_guard guard);
void draft_nesting_filter(struct draft *draft, enum filter_guard guard);
void draft_namespace_filter(struct draft *draft, enum filter_guard guard);
void draft_floor_filter(struct draft *draft, enum filter_guard guard);
void draft_guest_filter(struct draft *draft);
void draft_monitor_filter(struct draft *draft);
void draft_template_filter(struct draft *draft);
void draft_parser_filter(struct draft *draft);
