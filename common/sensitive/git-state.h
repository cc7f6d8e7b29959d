/* The state of a rebase, a cherry-pick or git am that has stopped. With --continue, git on the host
 * would run the programs that it names, and write where it says. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct git_state_file {
    const char *folder, *name; /* within a git folder */
    bool (*is_harmless)(const char *text);
};

/* The last row has no name. */
extern const struct git_state_file git_state_files[];

/* Whether one of those files in the git folder is there, and not harmless. */
bool git_state_runs_programs(const char *folder);
