/* The stages of planning, in the order in which plan.c calls them. Private to view/. */
#pragma once

#include "view/plan.h"

/* system.c: what every sandbox has. */
void add_system_folders(struct view *view);
void add_sandbox_folders(struct view *view);
void add_home(struct view *view, const struct view_request *request);

/* Whether `folder` is "/", a home folder of the caller's or above one. */
bool holds_home(const struct view_request *request, const char *folder);

/* config.c: what programs need of /etc. */
void add_config(struct view *view, const struct view_request *request);
void add_resolver(struct view *view);

/* grants.c: what the user names, and the current folder. */
int add_rootfs(struct view *view, const char *folder, struct error *error);
int add_grants(struct view *view, const struct grants *grants, struct error *error);
void add_cwd(struct view *view, const struct view_request *request, const char *cwd);

/* Shows a host path where it is, read-only, unless a grant has decided that place. */
void add_implicit(struct view *view, const struct place *host, enum node_origin origin);

/* toolchains.c */
void add_toolchains(struct view *view, const struct view_request *request);

/* hide.c: makes a host path, which has no links in it, read as empty wherever it shows. */
void hide_host_path(struct view *view, const char *path, mode_t type);
int hide_paths(struct view *view, const struct strings *paths, struct error *error);

/* protect.c: what a writable grant must not reach. */
int protect_own_files(struct view *view, const struct view_request *request, struct error *error);
void protect_repositories(struct view *view);
void pin_parents(struct view *view);

/* unfold.c */
int make_mount_points(struct view *view, struct error *error);

/* Adds a node for each entry of the bind `folder` whose place is still free. */
int add_entries(struct view *view, struct node folder, struct error *error);
