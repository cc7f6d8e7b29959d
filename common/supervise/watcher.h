/* The watcher: a process that sets aside the autorun files that appear in --rw folders (planted.h).
 * It checks periodically, when asked, and when the sandbox has ended. It is in a session of its
 * own, and so makes that last check even if the runner has been killed.
 * With --git-write it also sees to git's new objects (quarantine.h).
 *
 * It polls, because inotify allows a user only so many watches, which editors need. */
#pragma once

#include <sys/types.h>

#include "core/view/view.h"
#include "supervise/outcome.h"

struct watcher {
    pid_t pid;
    int socket; /* or -1. Readable when a check is done, or the log has grown */
    int log;    /* or -1. See struct planted_check */
    uint64_t checks_asked, checks_done;
    struct view *view;
    bool has_subordinate_ids;
    struct watcher_result *result;
};

#define WATCHER_NONE ((struct watcher){.socket = -1, .log = -1})

/* Does nothing for a view that is not watched. `init` is a pidfd. */
int watcher_start(struct watcher *watcher, struct view *view, int init, bool has_subordinate_ids,
                  bool keeps_stderr, struct error *error);

/* Call when `socket` can be read. Fails if the watcher has died before its last check. */
int watcher_receive(struct watcher *watcher, struct error *error);

/* Asks for a check. The check is done when `checks_done` reaches the returned number. */
uint64_t watcher_ask(struct watcher *watcher);

/* After the sandbox's last process: waits for the last check. */
int watcher_finish(struct watcher *watcher, struct error *error);

/* Where the next entry of the log will start. */
off_t watcher_position(const struct watcher *watcher);

/* Adds the entries from `start` on, and returns where they end. */
off_t set_aside_read(struct set_aside *files, int log, off_t start);

/* The messages that report the files. */
struct strings set_aside_describe(const struct set_aside *files);

void set_aside_say(const struct set_aside *files);
void set_aside_free(struct set_aside *files);
