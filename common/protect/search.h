/* The user's folders that a view shows, and the sensitive files that were found in them. */
#pragma once

#include "base/host.h"
#include "core/view/view.h"
#include "sensitive/scan.h"
#include "sensitive/table.h"

/* The search of one such folder. `path` is in the sandbox; all other paths are the host's. */
struct search {
    char *source, *path;
    char *granted; /* the grant that shows it, or NULL for the current folder alone */
    bool is_writable;
    bool is_repository; /* a checkout's git folder, which no grant names */
    bool is_watched;    /* its autorun files are protected, and new ones are to be set aside */

    struct strings skipped; /* where something else is mounted; sorted */
    struct strings found;   /* paths with sensitive names, a folder's before those beneath it */
    struct strings homes;   /* the caller's home folders, and any others in `source` */
    struct scan scan;
};

/* A path that the host would run automatically, and what was there at the start.
 * Sorted by `path`. */
struct guarded_file {
    char *path;
    struct file_identity identity;
};

/* A git folder that --git-write has made writable; see git-write.c. */
struct writable_repository {
    char *folder;
    char *config;     /* the text of its settings at the start, or NULL */
    char *quarantine; /* the name in FOLDER/sbx, which this process has locked; or NULL */
};

struct protection {
    struct search *searches;
    size_t search_count;
    struct guarded_file *guarded;
    size_t guarded_count;
    struct strings hook_folders; /* relative paths from which git takes every checkout's hooks */
    struct writable_repository *repositories;
    size_t repository_count;
};

#define QUARANTINE_PARENT "sbx"
#define QUARANTINE_PREFIX "incoming-"

/* The writable repository with that folder, or NULL. */
const struct writable_repository *writable_repository_at(const struct view *view,
                                                         const char *folder);

/* The guarded file at that path, if it existed at the start; or NULL. */
const struct guarded_file *guarded_at_start(const struct view *view, const char *path);

/* Whether `name` in `at` is still the guarded file that was at `path` at the start. */
bool is_guarded_original(const struct view *view, const char *path, int at, const char *name);

/* The part of a host path beneath the search's folder, if the sandbox reaches it by way of that
 * folder's own mount. Otherwise NULL. */
const char *search_reaches(const struct search *search, const char *host);

/* The bits of enum sensitive_scope that hold for a folder of the search, apart from IN_HOME. */
unsigned search_scope(const struct search *search, const char *folder);

/* Updates the paths after the host has moved the search's folder to `source`. */
void search_move(struct view *view, struct search *search, const char *source);

bool view_is_watched(const struct view *view);

/* Keeps the scan for the next run. */
void search_save(struct search *search);
