/* Finding the sensitive names in a whole tree, at the cost of one stat() for each folder.
 *
 * To make, remove or rename an entry changes its folder's ctime, which no program can set. So a
 * folder is listed again only if its ctime has changed since the last scan, as with git's untracked
 * cache. The last scan of a large tree is kept in sbx's cache. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/error.h"

/* What the last scan of a tree saw. Zero is a scan that has seen nothing. */
struct scan {
    char *records;
    size_t size;
    size_t listed; /* how many entries have been read since it was loaded or saved */
};

/* What a scan does at a folder. The top folder always gets SCAN_ENTER_WITH_LINKS. */
enum scan_entry {
    SCAN_PASS,
    SCAN_ENTER, /* but reports no link in it or beneath it */
    SCAN_ENTER_WITH_LINKS,
};

/* Paths are absolute, and have no links. */
struct scan_visitor {
    enum scan_entry (*enters)(void *context, const char *folder);

    /* For each name that is_sensitive_name(). `fd` is the folder's, with O_PATH. */
    void (*finds)(void *context, int fd, const char *folder, const char *name);

    /* For a folder that the caller has no right to list. */
    void (*is_closed)(void *context, const char *folder, const struct stat *status);
    void *context;

    /* For each symbolic link. May be NULL. */
    void (*finds_link)(void *context, const char *folder, const char *name);
};

/* Scans `top`, following no link and entering no file system of the kernel's own, like /proc. It
 * scans all that it can even if it fails. */
int scan_run(struct scan *scan, const char *top, const struct scan_visitor *visitor,
             struct error *error);

void scan_free(struct scan *scan);

/* scan-cache.c. Visitors that enter different folders should use different values of `variant`.
 * A scan is saved only if it took some work. Without a cache these do nothing. */
void scan_load(struct scan *scan, const char *top, unsigned variant);
void scan_save(struct scan *scan, const char *top, unsigned variant);
