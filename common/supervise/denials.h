/* What a run was denied, for the report and for --explain. */
#pragma once

#include "base/denial-event.h"
#include "core/view/view.h"
#include "policy/policy.h"

enum denial_kind { DENIAL_HOST, DENIAL_READ, DENIAL_WRITE, DENIAL_CALL, DENIAL_LIMIT };

enum { MOST_DENIALS = 1000 };

struct denial {
    enum denial_kind kind;
    char *target;
    char *grant;     /* the option that allows it, or NULL if none does */
    const char *why; /* for --explain, if there is no grant or it needs a reason */
    char *path;      /* the host path that the grant names, if a folder above it would do too */
    char *replaces;  /* the host file whose own grant must give way to this one, or NULL */
    uint64_t count;
    bool is_writable; /* the grant of `path` is --rw */
    bool is_secret;   /* only a grant of that very file shows it */
    bool is_doubtful; /* minor, and no reason for a failure unless it is confirmed */
    bool minor;       /* programs often try such things, and do well without */
};

struct denials {
    struct denial *items; /* in the order of first occurrence */
    size_t count;
    bool truncated;
    bool blind; /* the tracer had to stop early */
};

const char *denial_kind_name(enum denial_kind kind);

/* Adds a denial, or counts a repeat. Takes ownership of its strings. */
void denials_add(struct denials *denials, struct denial denial);

/* For a denial that is known to have failed the run. If others have its grant, they stop being
 * minor; otherwise it is added. Takes ownership of its strings. */
void denials_confirm(struct denials *denials, struct denial denial);

void denial_free(struct denial *denial);

/* A copy with only the kinds, the targets and the counts. */
struct denials denials_copy(const struct denials *denials);
void denials_free(struct denials *denials);

/* For another process: writes the denials that are not minor, less those in the copy `before`. */
void denials_write(const struct denials *denials, const struct denials *before, int file);
void denials_read(struct denials *denials, int file);

/* A limit that was reached, with twice its value as the grant. */
struct denial denial_of_limit(const char *option, uint64_t value, char *(*format)(uint64_t));

/* Drops the minor denials, unless the run has failed and there are no others to explain it. */
void denials_drop_minor(struct denials *denials, bool failed);

/* classify.c: adds the denial that an event reports, if the sandbox caused it and it
 * is no noise. */
void denials_classify(struct denials *denials, const struct denial_event *event,
                      const struct policy *policy, const struct view *view);

/* explain.c: what to do about a denial, as in "add --ro /data". */
char *denial_remedy(const struct denial *denial);

/* Prints what was denied, a line for each remedy. */
void denials_explain(const struct denials *denials, bool saw_calls);
