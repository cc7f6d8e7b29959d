/* Keeping hidden files hidden, and git's settings read-only under --git-write. When the host
 * replaces one, as many editors and git config do, the kernel detaches the mount that covers it, in
 * every namespace. */
#include <fcntl.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/path.h"
#include "base/settings.h"
#include "core/jail/cover.h"
#include "protect/search.h"
#include "sensitive/git-config.h"
#include "supervise/supervisor.h"

#define PAUSE (100 * MILLISECOND)

/* A pause is at least this many times as long as one poll of all the files. */
enum { PAUSE_FACTOR = 100 };

struct cover {
    char *path, *host;
    struct file_identity identity;
    bool is_git_config; /* under --git-write; it is covered with a copy of the new file */
};

static bool is_replaceable_secret(const struct view *view, const struct node *node)
{
    const struct node *outer = node->origin == FROM_HIDING ? view_parent(view, node) : NULL;

    /* In an overlay the mount is on the overlay's own entry, which the host cannot replace. */
    return outer && outer->kind == NODE_BIND && !outer->copied &&
           (outer->origin == FROM_CWD || outer->origin == FROM_GRANT ||
            outer->origin == FROM_REPOSITORY || outer->origin == FROM_PROTECTION ||
            node->is_secret);
}

/* Only its own mount keeps such a file read-only. */
static bool is_writable_git_config(const struct view *view, const struct node *node)
{
    if (node->origin != FROM_PROTECTION || !S_ISREG(node->type) ||
        !after_prefix(path_name(node->path), "config"))
        return false;
    while ((node = view_parent(view, node))->origin == FROM_PROTECTION)
        continue;
    return node->origin == FROM_REPOSITORY && node->writable;
}

void covers_plan(struct supervisor *supervisor)
{
    const struct view *view = supervisor->plan.view;
    struct covers *covers = &supervisor->covers;

    for (const struct node *node = view->nodes + 1; node < view->nodes + view->count; node++) {
        const bool is_git_config = is_writable_git_config(view, node);

        if (!is_git_config && !is_replaceable_secret(view, node))
            continue;
        const struct node *outer = view_parent(view, node);
        char *host = path_join(outer->source, path_under(node->path, outer->path));

        covers->items = array_grow(covers->items, covers->count, sizeof(*covers->items));
        covers->items[covers->count++] =
            (struct cover){xstrdup(node->path), host, file_identify(AT_FDCWD, host), is_git_config};
    }
    supervisor->plan.has_covers = covers->count;
}

void covers_start(struct supervisor *supervisor)
{
    supervisor->covers.next_poll = supervisor->covers.count ? deadline_in(PAUSE) : NEVER;
}

static int keep_covered(const struct supervisor *supervisor, struct cover *cover,
                        struct error *error)
{
    const struct file_identity present = file_identify(AT_FDCWD, cover->host);
    const bool is_new = present.inode && memcmp(&present, &cover->identity, sizeof(present)) != 0;
    struct node node = *view_find(supervisor->plan.view, cover->path);
    AUTO_FREE char *text = is_new && cover->is_git_config ? settings_text(cover->host) : NULL;
    AUTO_FREE char *plain = text ? git_config_without_credentials(text, strlen(text)) : NULL;

    node.source = cover->is_git_config ? plain ?: text : node.source;
    int result = is_new ? cover_again(supervisor->handles[HANDLE_MOUNTS], &supervisor->identity,
                                      &node, error)
                        : 0;

    if (result < 0)
        return error_context(error, "cannot keep '%s' hidden, which has been replaced",
                             cover->host);
    cover->identity = result == 0 ? present : (struct file_identity){0};
    return 0;
}

void covers_keep(struct supervisor *supervisor)
{
    struct covers *covers = &supervisor->covers;
    usec_t began = now();
    struct error error;

    for (size_t i = 0; i < covers->count && covers->next_poll != NEVER; i++) {
        if (keep_covered(supervisor, &covers->items[i], &error) == 0)
            continue;
        if (set_limit_verdict(supervisor, VERDICT_ERROR))
            supervisor->outcome.error = error;
        supervisor_kill(supervisor);
        covers->next_poll = NEVER;
    }
    if (covers->next_poll != NEVER)
        covers->next_poll = deadline_in(MIN(MAX(PAUSE, PAUSE_FACTOR * (now() - began)), SECOND));
}

void covers_stop(struct supervisor *supervisor)
{
    supervisor->covers.next_poll = NEVER;
    close_fd(&supervisor->handles[HANDLE_MOUNTS]);
}
