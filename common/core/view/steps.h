/* The stages of planning, in the order in which plan.c calls them. Private to view/. */
#pragma once

#include "base/look.h"
#include "core/view/plan.h"
#include "protect/search.h"

/* system.c: what every sandbox has. */
void add_system_folders(struct view *view);
void add_sandbox_folders(struct view *view);
void add_home(struct view *view, const struct view_request *request);

/* Makes `home` a private folder and the value of $HOME, if it can be. With `mirror` the host's
 * links on the way come too. */
bool try_home(struct view *view, const char *home, bool mirror);

/* own-root.c: --image and --container. */
void add_image(struct view *view, const struct view_request *request);
int add_container(struct view *view, const char *folder, struct error *error);

/* Where the command starts in an image, unless -C says. `cwd` is where that is inside, or NULL. */
char *image_start(const struct view_request *request, const char *cwd);

/* Whether `folder` is "/", a home folder of the caller's or above one. */
bool holds_home(const struct view_request *request, const char *folder);

/* config.c: what programs need of /etc. */
void add_config(struct view *view, const struct view_request *request);
void add_hosts(struct view *view, const struct view_request *request);
void add_resolver(struct view *view, enum network network);

/* copies.c: refuses a `copied` node that no overlay could serve, and sets its `layer`. */
int prepare_copy(const struct view *view, struct node *node, struct error *error);

/* grants.c: what the user names, and the current folder. */
int add_rootfs(struct view *view, const char *folder, struct error *error);
int add_grants(struct view *view, const struct grants *grants, struct error *error);
void add_cwd(struct view *view, const struct view_request *request, const char *cwd);

/* Whether it is "/", or /usr, /etc or their like as a whole. */
bool is_system_top(const char *path);

/* Makes the shell's $PWD work inside, if it reaches the current folder through links. */
void mirror_spelled_cwd(struct view *view, const char *cwd);

/* Shows a host path where it is, read-only, unless a grant has decided that place. */
void add_implicit(struct view *view, const struct place *host, enum node_origin origin);

/* toolchains.c */
void add_toolchains(struct view *view, const struct view_request *request);

/* hide.c */
int hide_paths(struct view *view, const struct strings *paths, struct error *error);

/* glob.c: adds the paths that match an absolute pattern, on the host or in the view. Returns false
 * if it is no pattern, but the path of something that exists or is simply missing. */
bool expand_pattern(const struct view *view, const char *pattern, struct strings *matches);

/* hidden-git.c: keeps git from committing a hidden file as empty, or as deleted. */
int tell_git_of_hidden(struct view *view, struct error *error);

/* parents.c: a write beside a grant is to fail, and not to vanish with the private space. */
void close_parents(struct view *view);

/* protect.c: what a writable grant must not reach. */
int protect_own_folders(struct view *view, const struct view_request *request, struct error *error);
void protect_results(struct view *view, const struct policy *policy);
void pin_parents(struct view *view);
bool is_writable_folder(const struct node *node);

/* Mounts a host path, or each link on the way to one, on itself in every writable grant that
 * holds it. */
void pin(struct view *view, const char *host, mode_t type, bool writable);
void pin_links(struct view *view, const struct place *host);

/* search.c: scans the grants and the current folder. What is hidden by then is left out. */
int search_grants(struct view *view, const struct view_request *request, struct error *error);

/* secrets.c */
void hide_secrets(struct view *view, const struct view_request *request);

/* git.c */
void protect_repositories(struct view *view);

/* autorun.c */
void protect_autorun_files(struct view *view);

/* Makes a host path and the links on the way read-only where a watched search has them, and adds
 * them to the guarded files. For a folder, the same goes for where its links lead. */
void guard_with_links(struct view *view, const char *path);

/* Adds a host path without links to the guarded files, if a watched search has it. */
void guard_remember(struct view *view, const char *host);

/* Guards a configuration of git's, what it includes, and the hooks that it names. */
void guard_git_config(struct view *view, const char *file, const char *worktree);

/* settings.c: the values of the lines `KEY = VALUE` in a small regular file. */
struct strings settings_read(const char *path, const char *key);

/* The text of a small regular file, or NULL. */
char *settings_text(const char *path);

/* The first line of a small regular file, or NULL. */
char *settings_first_line(const char *path);

/* unfold.c */
int make_mount_points(struct view *view, struct error *error);

/* Adds a node for each entry of the bind `folder` whose place is still free. */
int add_entries(struct view *view, struct node folder, struct error *error);
