/* From a specification to its view. The plan has two halves, so that a caller can hide and protect
 * more between them, as common/protect does. */
#pragma once

#include "base/error.h"
#include "core/view/spec.h"
#include "core/view/view.h"

/* Adds everything that is visible, and then hides what is to be hidden. */
int view_begin(struct view *view, const struct view_spec *spec, struct error *error);

/* Provides the mount points, pins the folders above each, and chooses the starting folder. */
int view_finish(struct view *view, const struct view_spec *spec, struct error *error);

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

/* The host's folders that the caller's PATH would bring in as toolchains now. */
struct strings toolchains_find(void);

/* For an image whose files have owners that the sandbox does not map: gives it a `layer`. */
void plan_foreign_image(struct node *node);

/* The text of resolv.conf for --net nat. */
char *nat_resolver_settings(void);
