#include "supervise/layers.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/jobs.h"
#include "base/path.h"
#include "cli/message.h"
#include "jail/overlay.h"

/* What the collector shares with its parent. */
struct findings {
    bool whole;
    struct error error;
    struct change_list list;
};

/* An overlay marks a replaced folder with one. */
static bool keeps_attributes(int fd)
{
    return fsetxattr(fd, "user.sbx", "y", 1, 0) == 0;
}

/* Since Linux 6.6. */
static bool memory_keeps_attributes(void)
{
    AUTO_CLOSE int file = memfd_create("sbx", MFD_CLOEXEC);

    return file < 0 || keeps_attributes(file);
}

static int move_to_disk(struct layers *layers, const char *id, struct jail_plan *plan,
                        struct error *error)
{
    const struct identity *identity = plan->identity;
    struct scratch_folder *folder = &layers->on_disk;
    struct statfs system;

    if (scratch_folder_make(folder, id, error) < 0)
        return -1;
    if (fstatfs(folder->fd, &system) < 0 || system.f_type == OVERLAYFS_SUPER_MAGIC ||
        system.f_type == NFS_SUPER_MAGIC || system.f_type == FUSE_SUPER_MAGIC ||
        system.f_type == V9FS_MAGIC || !keeps_attributes(folder->fd) ||
        fchown(folder->fd, identity->host_uid, identity->host_gid) < 0) {
        scratch_folder_remove(folder);
        return fail(error, "set SBX_CACHE_DIR to a folder on a local disk");
    }
    plan->layer_folder = folder->path;
    return 0;
}

int layers_prepare(struct layers *layers, const struct policy *policy, const char *id,
                   struct jail_plan *plan, struct error *error)
{
    struct error cause;

    if (policy->changes && !view_has_cow(plan->view))
        return fail(error, "--changes: other grants cover every --cow folder");
    if (!view_has_copies(plan->view))
        return 0;
    if (policy->changes && result_file_open(&layers->archive, policy->changes, error) < 0)
        return -1;
    layers->archive.spares_old = true;
    clock_gettime(CLOCK_REALTIME, &layers->began);
    if (memory_keeps_attributes())
        return 0;
    if (policy->disk.given && policy->disk.value)
        fail(&cause, "leave out --disk");
    else if (move_to_disk(layers, id, plan, &cause) == 0)
        return 0;
    say("warning: folders %s cannot be renamed or replaced; use Linux 6.6, or %s",
        view_has_cow(plan->view) ? "under --cow" : "of the image", cause.text);
    return 0;
}

static void note_change(enum change_op op, const char *path, void *context)
{
    struct change_list *list = context;
    size_t size = strlen(path) + 1;

    list->truncated |= list->count == MOST_CHANGES || size > sizeof(list->text) - list->used;
    if (list->truncated)
        return;
    list->items[list->count++] =
        (struct listed_change){op, memcpy(list->text + list->used, path, size)};
    list->used += size;
}

static void note_omission(size_t count, const char *path, const char *reason, void *context)
{
    struct change_list *list = context;

    list->truncated = true;
    say("warning: the changes leave out '%.200s'%s: %s", path, count > 1 ? " and more" : "",
        reason);
}

static int open_layers(const struct view *view, int store, struct collection *collection,
                       struct error *error)
{
    const int flags = O_RDONLY | O_DIRECTORY;
    struct layer *layers = xcalloc(view->count, sizeof(*layers));

    collection->layers = layers;
    for (const struct node *node = view->nodes; node < view->nodes + view->count; node++) {
        if (!node_is_cow(node))
            continue;
        AUTO_FREE char *path = overlay_layer(view, node);
        struct layer *layer = &layers[collection->count++];

        layer->source = node->source;
        layer->upper = open_resolved(store, path, flags, RESOLVE_NO_SYMLINKS);
        layer->lower = open_resolved(AT_FDCWD, node->source, flags, RESOLVE_NO_SYMLINKS);
        if (layer->upper < 0 || layer->lower < 0)
            return fail_errno(error, "cannot open '%s'", node->source);
    }
    return 0;
}

static void add_result(struct strings *results, const char *file)
{
    AUTO_FREE char *folder = file ? path_parent(file) : NULL;
    AUTO_FREE char *real = folder ? realpath(folder, NULL) : NULL;

    if (real)
        strings_push(results, path_join(real, path_name(file)));
}

/* The child. As the owner of the sandbox's user namespace it has power over the sandbox's files,
 * whatever their modes and owners. Root has that anyway. */
static _Noreturn void collect(struct layers *layers, const struct jail_plan *plan,
                              const int *handles, int archive, struct findings *findings)
{
    struct collection collection = {.began = layers->began,
                                    .archive = archive,
                                    .found = note_change,
                                    .omitted = note_omission,
                                    .context = &findings->list};

    add_result(&collection.results, plan->policy->changes);
    add_result(&collection.results, plan->policy->report);
    if (!plan->identity->from_root)
        setns(handles[HANDLE_USER_NAMESPACE], CLONE_NEWUSER);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    findings->whole =
        (archive < 0 && !plan->policy->report) || !view_has_cow(plan->view) ||
        (open_layers(plan->view, handles[HANDLE_LAYERS], &collection, &findings->error) == 0 &&
         changes_collect(&collection, &findings->error) == 0);
    scratch_folder_remove(&layers->on_disk);
    _exit(0);
}

static int run_collector(struct layers *layers, const struct jail_plan *plan, const int *handles,
                         int archive, const struct change_list **list, struct error *error)
{
    struct findings *findings = jobs_share(sizeof(*findings));

    fail(&findings->error, "the process that reads them ended unexpectedly");
    pid_t child = fork();

    if (child == 0)
        collect(layers, plan, handles, archive, findings);
    if (child < 0)
        fail_errno(&findings->error, "cannot start a process");
    else
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    findings->list.truncated |= !findings->whole;
    *list = &findings->list;
    if (findings->whole)
        return 0;
    *error = findings->error;
    return error_context(error, "cannot %s the changes", archive < 0 ? "list" : "save");
}

int layers_finish(struct layers *layers, const struct jail_plan *plan, const char *id,
                  int handles[HANDLE_COUNT], const struct change_list **list, struct error *error)
{
    const struct policy *policy = plan->policy;
    int result = 0;

    if (handles[HANDLE_LAYERS] >= 0 && policy->changes) {
        int archive = result_file_begin(&layers->archive, id, error);
        bool whole =
            archive >= 0 && run_collector(layers, plan, handles, archive, list, error) == 0;

        result = result_file_finish(&layers->archive, whole, error);
    } else if (handles[HANDLE_LAYERS] >= 0 && (policy->report || layers->on_disk.path)) {
        result = run_collector(layers, plan, handles, -1, list, error);
    }
    close_fd(&handles[HANDLE_LAYERS]);
    close_fd(&handles[HANDLE_USER_NAMESPACE]);
    scratch_folder_remove(&layers->on_disk);
    return result;
}
