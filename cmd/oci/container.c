#include "cmd/oci/container.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/atomic-file.h"
#include "base/file.h"
#include "base/path.h"
#include "cgroup/members.h"
#include "cmd/oci/values.h"
#include "state/process-identity.h"
#include "state/record.h"

#define STATE_FILE "state.json"
#define STATE_VERSION "1"

const char *const status_names[] = {"creating", "created", "running", "paused", "stopped"};

/* Ignores SBX_STATE_DIR, since an engine need not pass the same variables to each call. */
static char *usual_home(struct error *error)
{
    struct state *state = state_open_default(error);

    if (!state)
        return NULL;
    char *path = path_join(state_path(state), "oci");

    state_close(state);
    return path;
}

char *containers_home(const char *chosen, struct error *error)
{
    AUTO_FREE char *path = chosen ? xstrdup(chosen) : usual_home(error);
    struct stat status;

    if (!path)
        return NULL;
    if (stat(path, &status) < 0 && (make_folders(path, S_IRWXU) < 0 || stat(path, &status) < 0))
        fail_errno(error, "cannot make '%s'", path);
    else if (status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH))
        fail(error, "'%s' can be written by another user; choose another --root", path);
    else
        return take_pointer(&path);
    return NULL;
}

static int locate(struct container *container, const char *home, const char *id,
                  struct error *error)
{
    bool is_plain = *id && *id != '.' && strlen(id) <= NAME_MAX - strlen("sbx-oci-.scope");

    for (const char *letter = id; *letter; letter++)
        is_plain &= isalnum((unsigned char)*letter) || strchr("_+-.", *letter);
    if (!is_plain)
        return fail(error, "'%.300s' is no id for a container: use letters, digits and _ + - .",
                    id);
    container->id = id;
    container->path = xasprintf("%s/%s", home, id);
    return 0;
}

int container_claim(struct container *container, const char *home, const char *id,
                    struct error *error)
{
    if (locate(container, home, id, error) < 0)
        return -1;
    if (mkdir(container->path, S_IRWXU) < 0)
        return errno == EEXIST ? fail(error, "container '%s' already exists", id)
                               : fail_errno(error, "cannot make '%s'", container->path);
    container->folder = open(container->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (container->folder < 0 || flock(container->folder, LOCK_EX) < 0)
        return fail_errno(error, "cannot open '%s'", container->path);
    return 0;
}

int container_keep(const struct container *container, const char *name, const void *data,
                   size_t length, struct error *error)
{
    if (atomic_write(container->folder, NULL, name, 0600, data, length) < 0)
        return fail_errno(error, "cannot write '%s/%s'", container->path, name);
    return 0;
}

static void put_groups(struct json_writer *writer, const struct groups *groups)
{
    json_put_bool(writer, "scoped", groups->scoped);
    json_open_array(writer, "cgroups");
    for (size_t i = 0; i < groups->all.count; i++) {
        json_open_object(writer, NULL);
        json_put_string(writer, "controllers", groups->all.items[i].controllers);
        json_put_string(writer, "folder", groups->all.items[i].place.folder);
        json_close_object(writer);
    }
    json_close_array(writer);
}

int container_save(const struct container *container, struct error *error)
{
    struct json_writer *writer = json_start(false);

    json_open_object(writer, NULL);
    json_put_number(writer, "version", STATE_VERSION);
    json_put_string(writer, "bundle", container->bundle);
    json_put_string(writer, "rootfs", container->root);
    json_put_string(writer, "created", container->created);
    json_put_string(writer, "mark", container->process_identity);
    json_put_string(writer, "record", container->record);
    put_groups(writer, &container->groups);
    json_close_object(writer);
    AUTO_FREE char *text = json_finish(writer);

    return container_keep(container, STATE_FILE, text, strlen(text), error);
}

static void read_groups(struct groups *groups, const struct json *root)
{
    const struct json *list = schema_list(root, "cgroups");

    groups->scoped = value_flag(root, "scoped");
    groups->all.items = xcalloc(list->count, sizeof(*groups->all.items));
    for (size_t i = 0; i < list->count; i++) {
        const char *controllers = value_text(&list->items[i], "controllers") ?: "";
        const char *folder = value_text(&list->items[i], "folder");

        if (folder)
            groups->all.items[groups->all.count++] = (struct hierarchy){
                xstrdup(controllers), {.folder = xstrdup(folder), .unified = !*controllers}};
    }
}

static int read_state(struct container *container, struct error *error)
{
    AUTO_FREE char *state_path = xasprintf("%s/" STATE_FILE, container->path);
    AUTO_FREE char *config_path = xasprintf("%s/config.json", container->path);
    const struct json *root = json_load(state_path, CONFIG_LIMIT, error);

    if (!root)
        return -1;
    if (!streq(value_text(root, "version") ?: "", STATE_VERSION))
        return fail(error, "container '%s' was made by another version of sbx", container->id);
    container->bundle = value_text(root, "bundle");
    container->root = value_text(root, "rootfs");
    container->created = value_text(root, "created");
    container->process_identity = value_text(root, "mark");
    container->record = value_text(root, "record");
    read_groups(&container->groups, root);
    return config_load(&container->config, config_path, error);
}

int container_load(struct container *container, const char *home, const char *id,
                   struct error *error)
{
    *container = (struct container){.folder = -1};
    if (locate(container, home, id, error) < 0)
        return -1;
    container->folder = open(container->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (container->folder >= 0 && faccessat(container->folder, STATE_FILE, F_OK, 0) < 0)
        return 0;
    if (container->folder < 0 && errno != ENOENT)
        return fail_errno(error, "cannot open '%s'", container->path);
    if (container->folder >= 0 && read_state(container, error) == 0)
        return 0;
    /* It may have been deleted while it was read. */
    if (container->folder >= 0 && faccessat(container->folder, STATE_FILE, F_OK, 0) == 0) {
        error->number = 0;
        return -1;
    }
    fail(error, "container '%s' does not exist", id);
    error->number = ENOENT;
    return -1;
}

static bool has_file(const struct container *container, const char *name)
{
    return faccessat(container->folder, name, F_OK, 0) == 0;
}

static bool is_being_made(const struct container *container)
{
    AUTO_CLOSE int probe = openat(container->folder, ".", O_RDONLY | O_CLOEXEC);

    return flock(probe, LOCK_SH | LOCK_NB) < 0;
}

int container_status(const struct container *container, int *pidfd, struct error *error)
{
    const char *freezer = groups_freezer(&container->groups);
    AUTO_CLOSE int process =
        container->process_identity ? process_identity_open(container->process_identity) : -1;
    bool alive = process >= 0;

    if (container->process_identity && !alive && errno == EREMOTE)
        return fail(error, "container '%s' was made in another PID namespace", container->id);
    if (container->process_identity && !alive && errno != ESRCH)
        return fail_errno(error, "cannot reach the process of container '%s'", container->id);
    if (pidfd)
        *pidfd = take_fd(&process);
    if (!alive)
        return !container->process_identity && is_being_made(container) ? STATUS_CREATING
                                                                        : STATUS_STOPPED;
    if (has_file(container, FLAG_CREATING))
        return STATUS_CREATING;
    if (freezer && members_frozen(freezer))
        return STATUS_PAUSED;
    return has_file(container, FLAG_CREATED) ? STATUS_CREATED : STATUS_RUNNING;
}

void container_put(struct json_writer *writer, const struct container *container,
                   enum status status)
{
    bool has_process = container->process_identity && status != STATUS_STOPPED;

    json_open_object(writer, NULL);
    json_put_string(writer, "ociVersion", OCI_VERSION);
    json_put_string(writer, "id", container->id);
    json_put_integer(writer, "pid",
                     has_process ? process_identity_pid(container->process_identity) : 0);
    json_put_string(writer, "status", status_names[status]);
    json_put_string(writer, "bundle", container->bundle ?: "");
    json_put_string(writer, "rootfs", container->root ?: "");
    json_put_string(writer, "created", container->created);
    if (container->config.annotations)
        value_put(writer, "annotations", container->config.annotations);
    json_close_object(writer);
}
