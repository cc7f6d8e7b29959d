/* From a specification to its view, in four steps. Between them the caller can show, hide and
 * protect more, as common/protect does. */
#pragma once

#include "base/error.h"
#include "core/view/spec.h"
#include "core/view/view.h"

/* Adds the system, the grants and the current folder. For a container this is the only step. */
int view_begin(struct view *view, const struct view_spec *spec, struct error *error);

/* Hides the state folder and the store, and makes the cache read-only. */
int protect_own_folders(struct view *view, const struct view_spec *spec, struct error *error);

int hide_paths(struct view *view, const struct strings *paths, struct error *error);

/* Provides the mount points, pins the folders above each, and chooses the starting folder. */
int view_finish(struct view *view, const struct view_spec *spec, struct error *error);

/* Shows a host path read-only at the same path inside, unless a grant covers that path. */
void add_implicit(struct view *view, const struct place *host, enum node_origin origin);

/* Lets root's sandbox act as the owner of a bind's source. */
void take_owner(struct node *node);

/* Makes a host path, which has no links in it, read as empty wherever it shows. */
void hide_host_path(struct view *view, const char *path, mode_t type);

/* Pinning: mounts a host path, or each link on the way to it, on itself in every writable grant
 * that holds it. A mount point cannot be renamed or removed. */
void pin(struct view *view, const char *host, mode_t type, bool writable);
void pin_links(struct view *view, const struct place *host);
bool is_writable_folder(const struct node *node);

/* The caller's home folders without links: that of $HOME, and `account_home`, which may be NULL. */
struct strings caller_homes(const char *account_home);

/* Whether `folder` is "/", one of the caller's home folders, or above one. */
bool holds_home(const char *account_home, const char *folder);

/* Whether `path` is exactly "/" or a system folder such as /usr or /etc. */
bool is_system_top(const char *path);

/* Whether `path` is or lies in a system folder, other than a place for work such as /var/www. */
bool is_system_path(const char *path);

/* For an image whose files have owners that the sandbox does not map: gives it a `layer`. */
void plan_foreign_image(struct node *node);

/* The text of resolv.conf for a private network; NULL for the host's. */
char *resolver_settings(enum network network);
