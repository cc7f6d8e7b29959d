/* Choosing the option that allows what was denied: wide enough to be useful, and no wider.
 *
 *   advice.c          the option for one path
 *   advice-folders.c  one folder in place of many of its files
 *   advice-policy.c   all of the advice as a policy file
 *   hint.c            the advice that can be had without tracing, on every tier */
#pragma once

#include "supervise/denials.h"

#define GRANT_COW_CWD "--cow ."

/* advice.c. Whether `path` is "/", a home folder, above one, or a folder such as ~/.config that
 * many programs share. */
bool is_too_wide(const char *path);

/* Whether the host's `path` is named like a secret, or lies in a folder of secrets. */
bool is_named_like_secret(const char *path);

/* Whether the host's `path` lies in a system folder, and is or holds something that not every user
 * may read, such as /etc/shadow. */
bool has_system_secret(const char *path);

/* The folder that one program has to itself in a home folder and that holds `path`, such as
 * ~/.config/NAME or ~/.NAME; or NULL. */
char *program_folder_of(const char *path);

/* Advises showing the host's `source` at `destination`. If that is too wide, a whole folder of
 * secrets, or a secret of the system's, it sets `why` instead. */
void advise_grant(struct denial *denial, enum grant_kind kind, const char *source,
                  const char *destination);

/* The git folder that holds the sandbox's `path`, or NULL. */
char *git_folder_around(const struct view *view, const char *path);

/* For such a path in the folder `git`: advises what lets git write there. */
void advise_git_write(struct denial *denial, const char *path, const char *git,
                      const struct policy *policy, const struct view *view);

/* The top of the git checkout around the current folder, if --repo would show more of it. */
char *unshown_repository(const struct policy *policy, const struct view *view);

/* Whether `name` is that of a file by which tools find the top of a project, such as go.mod. */
bool is_project_file(const char *name);

/* Whether `node` is a writable grant of one file. As a mount point, it cannot be replaced. */
bool is_single_file(const struct node *node);

/* The denial of a rename onto such a file. */
struct denial denial_of_rename(const struct view *view, const struct node *file);

/* advice-folders.c: changes the grants of files that belong together to that of their folder. */
void advise_folders(struct denials *denials, const struct policy *policy);

/* advice-policy.c: the run's own options and the advice, as a policy file. Advice that no such file
 * should hold is left out, and added to `omitted`. `policy` lies in a union any_policy. */
char *advice_format(const struct denials *denials, const struct policy *policy,
                    struct strings *omitted, struct error *error);
