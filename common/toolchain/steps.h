/* What the files of toolchain/ share. */
#pragma once

#include "base/host.h"
#include "base/settings.h"
#include "toolchain/toolchain.h"

#define HAS_TOKEN "has-token"
#define GIT_CA "git.ca."

/* places.c */

/* The host's path for one that may start with "~/". The XDG variables move ~/.cache, ~/.config and
 * ~/.local/share. NULL if the caller has no home. */
char *user_path(const char *spelled);

/* The paths within `root` that match a pattern. */
struct strings find_within(const char *root, const char *pattern);
bool has_marker(const char *root, const char *pattern);

void set_variable(struct view *view, const char *name, const char *value);

/* Puts a file of settings at `path`, which may start with "~/", unless a grant decides what is
 * there. In the home folder the program can change it. The text goes after that of an earlier call.
 * Returns whether the file is there. */
bool put_settings(struct view *view, const char *path, const char *text);

/* toolchains.c */

/* Shows a host folder or file read-only, unless the policy has fixed the toolchains. */
void show_toolchain_part(struct view *view, const struct toolchain_request *request,
                         const struct place *host);

/* Shows the toolchain that a folder of programs belongs to, if any, and those that it needs. */
void show_toolchain_of(struct view *view, const struct toolchain_request *request,
                       const char *folder);

/* logins.c: for the cache of that name, puts a private folder in place of each part of its index
 * that holds a credential. */
void cover_logins(struct view *view, const struct toolchain_request *request, const char *name,
                  const char *inside, const char *host);
