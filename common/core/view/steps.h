/* The steps of planning, which plan.c calls. Private to view/. */
#pragma once

#include "base/host.h"
#include "core/view/plan.h"

/* system.c: what every sandbox has. */
void add_system_folders(struct view *view);
void add_sandbox_folders(struct view *view);
void add_home(struct view *view, const struct view_spec *spec);

/* Makes `home` a private folder and the value of $HOME, if it can be. With `mirror` the host's
 * links on the way come too. */
bool try_home(struct view *view, const char *home, bool mirror);

/* own-root.c: --image and --container. */
void add_image(struct view *view, const struct view_spec *spec);
int add_container(struct view *view, const char *folder, struct error *error);

/* Where the command starts in an image, without -C. `cwd` is the current folder inside, or NULL. */
char *image_start(const struct view_spec *spec, const char *cwd);

/* config.c: what programs need of /etc. */
void add_config(struct view *view, const struct view_spec *spec);
void add_hosts(struct view *view, const struct view_spec *spec);
void add_resolver(struct view *view, enum network network);

/* copies.c: refuses a `copied` node that no overlay could serve, and sets its `layer`. */
int prepare_copy(const struct view *view, struct node *node, struct error *error);

/* grants.c: the user's grants, and the current folder. */
int add_rootfs(struct view *view, const char *folder, struct error *error);
int add_grants(struct view *view, const struct grants *grants, struct error *error);
void add_cwd(struct view *view, const struct view_spec *spec, const char *cwd);

/* Makes the shell's $PWD work inside, if it reaches the current folder through links. */
void mirror_spelled_cwd(struct view *view, const char *cwd);

/* glob.c: adds the paths that match an absolute pattern, on the host or in the view. Returns false
 * if `pattern` is a literal path, whether that exists or not. */
bool expand_pattern(const struct view *view, const char *pattern, struct strings *matches);

/* parents.c: makes a write beside a grant fail, rather than vanish with the private space. */
void close_parents(struct view *view);

/* protect.c: what a writable grant must not reach. */
void protect_results(struct view *view, const struct view_spec *spec);
void pin_parents(struct view *view);
/* unfold.c */
int make_mount_points(struct view *view, struct error *error);

/* Adds a node for each entry of the bind `folder` that has no node yet. */
int add_entries(struct view *view, struct node folder, struct error *error);
