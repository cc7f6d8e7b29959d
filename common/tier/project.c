#include "tier/project.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/document.h"
#include "base/file.h"
#include "base/host.h"
#include "base/path.h"
#include "tier/summary.h"
#include "tier/trust.h"

/* The paths of the files that exist, the nearest first. */
static int list_files(struct strings *paths, struct error *error)
{
    AUTO_FREE char *folder = host_cwd();
    struct stat status;

    while (folder) {
        AUTO_FREE char *path = path_join(folder, PROJECT_FILE), *left = folder;

        if (host_lstat(path, &status) == 0)
            strings_add(paths, path);
        folder = streq(left, "/") ? NULL : path_parent(left);
    }
    return host_calls_check(error);
}

/* Someone else's file above the current folder is not this project's, and its owner could take its
 * restrictions away at any time. The owner of the current folder controls the project anyway. */
static int check_place(const char *path, struct error *error)
{
    AUTO_FREE char *folder = path_parent(path);
    struct stat file, parent, here;

    if (lstat(path, &file) < 0 || stat(folder, &parent) < 0 || stat(".", &here) < 0)
        return fail_errno(error, "cannot examine it");
    if ((parent.st_mode & S_ISVTX) && (parent.st_mode & S_IWOTH))
        return fail(error, "it is in a folder that all users share");
    if (file.st_uid != geteuid() && file.st_uid != 0 && file.st_uid != here.st_uid)
        return fail(error, "it belongs to another user");
    return 0;
}

static int parse(struct project *project, enum tier *tier, struct error *error)
{
    const struct policy_input *self = project->self.items;

    project->file = (struct policy_file){
        .path = xstrdup(self->path),
        .folder = path_parent(self->path),
        .text = document_decode(self->path, self->bytes, self->length, error),
    };
    return project->file.text ? policy_parse(&project->file, tier, error) : -1;
}

/* Returns 1 if the file is trusted, 0 with the reason in `error` if it is to be ignored, or -1. */
static int read_trusted(struct project *project, const char *path, struct error *error)
{
    if (trust_load(path, &project->record, error) < 0)
        return error_context(error, "cannot tell whether '%s' is trusted", path);
    /* A sandbox can change its folder's mode, and must not be rid of a trusted file that way. */
    if (check_place(path, error) < 0)
        return project->record ? error_context(error, "cannot use '%s'", path) : 0;
    if (!project->record) {
        fail(error, "it is not trusted; read it, then use --trust");
        return 0;
    }
    const struct policy_input *self = inputs_read(&project->self, path, error);

    if (self && trust_covers(project->record, self))
        return 1;
    if (self)
        fail(error, "it has changed since it was trusted; read it, then use --trust");
    return host_calls_check(error);
}

static bool is_among(const char *path, const struct strings *others)
{
    struct stat one, other;

    for (size_t i = 0; i < others->count; i++)
        if (stat(path, &one) == 0 && stat(others->items[i], &other) == 0 &&
            one.st_dev == other.st_dev && one.st_ino == other.st_ino)
            return true;
    return false;
}

int project_find(struct project *project, const struct strings *named, enum tier *tier,
                 struct strings *notes, struct error *error)
{
    AUTO(strings_free) struct strings paths = {0};

    if (list_files(&paths, error) < 0)
        return -1;
    for (size_t i = 0; i < paths.count; i++) {
        int trusted = read_trusted(project, paths.items[i], error);

        if (trusted)
            return trusted < 0 ? -1 : parse(project, tier, error);
        if (!is_among(paths.items[i], named))
            strings_push(notes, xasprintf("ignoring '%s': %s", paths.items[i], error->text));
        project_free(project);
    }
    return 0;
}

int project_find_nearest(struct project *project, enum tier *tier, struct error *error)
{
    AUTO(strings_free) struct strings paths = {0};

    if (list_files(&paths, error) < 0)
        return -1;
    if (!paths.count)
        return fail(error, "there is no " PROJECT_FILE " in this folder or above it");
    if (check_place(paths.items[0], error) < 0) {
        error_context(error, "%s", paths.items[0]);
        return error_remedy(error, "to use it, give --no-config and name it with --policy");
    }
    return inputs_read(&project->self, paths.items[0], error) ? parse(project, tier, error) : -1;
}

/* Applies the file, and gathers its inputs. */
static int apply(struct project *project, enum tier tier, struct policy *policy,
                 struct error *error)
{
    const struct tool options = tier_options(tier);

    inputs_free(&project->inputs);
    project->file.inputs = &project->inputs;
    if (policy_apply(&options, &project->file, policy, error) < 0)
        return -1;
    if (policy->seccomp && !inputs_read(&project->inputs, policy->seccomp, error))
        return error_context(error, "%s: 'seccomp'", project->file.path);
    return host_calls_check(error);
}

int project_trust(struct project *project, enum tier tier, struct strings *lines,
                  struct error *error)
{
    static union any_policy alone;
    const struct tool options = tier_options(tier);

    if (apply(project, tier, &alone.policy, error) < 0 ||
        !(project->record = trust_save(project->self.items, &project->inputs, error)))
        return -1;
    strings_push(lines,
                 xasprintf("'%s' is now trusted, until it changes. It gives:", project->file.path));
    policy_summarize(&options, &alone.policy, &project->inputs, lines);
    return 0;
}

int project_apply(struct project *project, enum tier tier, struct policy *policy,
                  struct error *error)
{
    if (apply(project, tier, policy, error) < 0)
        return error_remedy(error, "--no-config leaves the file out");
    if (trust_check_inputs(project->record, &project->inputs, error) == 0)
        return 0;
    error_context(error, "cannot use '%s' as it was trusted", project->file.path);
    return error_remedy(error, "check that, then use --trust, or --no-config");
}

int project_pin_profile(const struct project *project, struct policy *policy, struct error *error)
{
    for (size_t i = 0; policy->seccomp && i < project->inputs.count; i++) {
        const struct policy_input *input = &project->inputs.items[i];

        if (!input->bytes || !streq(input->path, policy->seccomp))
            continue;
        /* The helper that compiles it inherits this. The jail closes it like any descriptor. */
        int copy = memory_file(input->bytes, input->length);

        if (copy < 0 || fcntl(copy, F_SETFD, 0) < 0)
            return fail_errno(error, "cannot copy '%s'", input->path);
        free(policy->seccomp);
        policy->seccomp = xasprintf("/dev/fd/%d", copy);
        break;
    }
    return 0;
}

void project_free(struct project *project)
{
    policy_file_free(&project->file);
    inputs_free(&project->self);
    inputs_free(&project->inputs);
    json_free(&project->record);
    *project = (struct project){0};
}
