#include "cgroup/remedy.h"

#include <errno.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "cgroup/systemd.h"

static void add_word(char **list, const char *word)
{
    AUTO_FREE char *shorter = *list;

    *list = shorter ? xasprintf("%s %s", shorter, word) : xstrdup(word);
}

static void add_path(char **list, const char *folder, const char *file)
{
    AUTO_FREE char *path = path_join(folder, file);
    AUTO_FREE char *word = text_quote(path);

    add_word(list, word);
}

/* Such as "+memory +pids". */
static char *enabling_words(unsigned controllers)
{
    char *words = NULL;

    for (int i = 0; i < CGROUP_LIMIT_COUNT; i++) {
        AUTO_FREE char *word = xasprintf("+%s", controller_name(i, true));

        if (controllers & BIT(i))
            add_word(&words, word);
    }
    return words;
}

static bool is_read_only(const char *folder)
{
    struct statvfs status;

    return statvfs(folder, &status) == 0 && status.f_flag & ST_RDONLY;
}

static void explain_read_only(const struct cgroup_place *own, struct error *why)
{
    fail(why, "'%s' is read-only, as in a container", own->mount);
    if (!own->unified) {
        error_remedy(why, "on a host with cgroup v1, set the limit on the container itself");
        return;
    }
    error_remedy(why, "start the container with 'podman run --security-opt unmask=/sys/fs/cgroup' "
                      "or 'docker run --security-opt writable-cgroups=true' (Docker 28 or later)");
}

static void explain_v1(enum cgroup_limit limit, unsigned needed, const struct cgroup_place *places,
                       struct error *why)
{
    AUTO_FREE char *folders = NULL;

    for (int i = 0; i < CGROUP_LIMIT_COUNT; i++)
        if (i == (int)limit || (needed & BIT(i) && places[i].folder && !places[i].unified &&
                                !may_manage(places[i].folder, false)))
            add_path(&folders, places[i].folder, ".");
    fail(why, "the v1 cgroup '%s' belongs to another user", places[limit].folder);
    error_remedy(why,
                 "to give this shell its own, run: for d in %s; do "
                 "sudo install -d -o %u \"$d/shell-$$\" && "
                 "echo $$ | sudo tee \"$d/shell-$$/cgroup.procs\"; done",
                 folders, geteuid());
}

/* Suggests a new child of the root, or else taking over the caller's cgroup, with its limits. */
static void suggest_delegation(const struct cgroup_place *own, unsigned needed, struct error *why)
{
    AUTO_FREE char *folder = text_quote(own->folder);
    AUTO_FREE char *words = enabling_words(needed);

    if (has_control(own->folder, "cgroup.type"))
        error_remedy(why,
                     "to take it over, run: (cd %s && sudo chown %u . cgroup.procs "
                     "cgroup.subtree_control)",
                     folder, geteuid());
    else
        error_remedy(why,
                     "to give this shell its own, run: (cd %s && "
                     "echo %s | sudo tee cgroup.subtree_control && sudo mkdir shell-$$ && "
                     "sudo chown -R %u shell-$$ && echo $$ | sudo tee shell-$$/cgroup.procs)",
                     folder, words, geteuid());
}

static void explain_undelegated(const struct cgroup_place *own, unsigned needed,
                                const struct error *cause, struct error *why)
{
    uid_t user = geteuid();

    if (!*cause->text)
        fail(why, "the cgroup '%s' is not delegated to this user", own->folder);
    else if (cause->number == ESRCH || !may_manage(own->folder, true))
        fail(why, "the cgroup '%s' is not delegated to this user, and %s", own->folder,
             cause->text);
    else
        *why = *cause;
    if (cause->number == ESRCH && user != 0)
        error_remedy(why,
                     "to start one, run: sudo loginctl enable-linger %u && "
                     "sudo systemctl start user@%u",
                     user, user);
    else if (!may_manage(own->folder, true))
        suggest_delegation(own, needed, why);
}

/* Top down, since a cgroup can pass on only what it has been given. */
static void add_ancestors(char **list, const char *folder, const char *mount)
{
    AUTO_FREE char *above = path_parent(folder);

    if (streq(folder, mount) || !path_under(above, mount))
        return;
    add_ancestors(list, above, mount);
    add_path(list, above, "cgroup.subtree_control");
}

static void explain_withheld(const char *name, unsigned needed, const char *folder,
                             const char *mount, struct error *why)
{
    AUTO_FREE char *files = NULL;
    AUTO_FREE char *words = enabling_words(needed);

    if (systemd_user_tree(folder)) {
        fail(why, "systemd does not delegate the %s controller to users", name);
        error_remedy(why,
                     "to change that, run: d=/etc/systemd/system/user@.service.d; "
                     "sudo mkdir -p $d && { echo '[Service]'; echo Delegate=yes; } | "
                     "sudo tee $d/delegate.conf && sudo systemctl daemon-reload && "
                     "XDG_RUNTIME_DIR=/run/user/%u systemctl --user daemon-reexec",
                     geteuid());
        return;
    }
    add_ancestors(&files, folder, mount);
    fail(why, "the cgroup '%s' has not been given the %s controller", folder, name);
    if (systemd_runs() && systemd_made(folder))
        error_remedy(why, "set Delegate=yes in %s", path_name(folder));
    else if (files)
        error_remedy(why, "to pass it down, run: echo %s | sudo tee %s", words, files);
}

static void explain_v2(enum cgroup_limit limit, unsigned needed, const struct cgroup_place *own,
                       const struct unified_parent *parent, struct error *why)
{
    const char *name = controller_name(limit, true);
    unsigned offered = listed_controllers(own->mount, "cgroup.controllers");

    if (!(offered & BIT(limit))) {
        fail(why, "'%s' has no %s controller", own->mount, name);
        error_remedy(why, has_control(own->mount, "cgroup.type")
                              ? "the host has to delegate it to this container"
                              : "the kernel lacks it, or was booted with cgroup_disable");
    } else if (!parent->folder) {
        explain_undelegated(own, needed & offered, &parent->why, why);
    } else if (!(listed_controllers(parent->folder, "cgroup.controllers") & BIT(limit))) {
        explain_withheld(name, needed & offered, parent->folder, own->mount, why);
    } else if (*parent->why.text) {
        *why = parent->why;
    } else {
        fail(why, "the cgroup '%s' holds other processes", parent->folder);
    }
}

void explain_missing(enum cgroup_limit limit, unsigned needed,
                     const struct cgroup_place places[CONTROLLER_COUNT],
                     const struct unified_parent *parent, struct error *why)
{
    const struct cgroup_place *own = &places[limit];

    if (!own->folder) {
        fail(why, "no cgroup file system with the %s controller shows this process",
             controller_name(limit, own->unified));
        error_remedy(why, "mount one on /sys/fs/cgroup");
    } else if (is_read_only(own->folder)) {
        explain_read_only(own, why);
    } else if (own->unified) {
        explain_v2(limit, needed, own, parent, why);
    } else {
        explain_v1(limit, needed, places, why);
    }
}
