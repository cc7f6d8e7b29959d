#include "engine/vm/image-disk.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/subprocess.h"
#include "base/tree.h"
#include "base/units.h"
#include "core/jail/capabilities.h"
#include "core/jail/service.h"
#include "engine/helper-run.h"
#include "engine/populate.h"
#include "image/facts.h"
#include "image/store.h"

#define CAP_VARIABLE "SBX_VM_DISK_CACHE_SIZE"
#define DEFAULT_CAP (UINT64_C(10) << 30)

#define MKFS "mkfs.erofs"
#define JAIL_TREE "/image"

enum { FORMAT = 1 };

enum {
    DISK_FOR_NAME = 512,       /* an estimate, for an inode, its entry and padding */
    MEMORY_FOR_NAME = 9 << 10, /* mkfs.erofs 1.5 keeps each file's path and last block */
    SLOWEST_RATE = 2 << 20,    /* bytes a second, for the time limit */
};

/* The making of one disk. */
struct job {
    const struct node *root;
    const struct identity *identity;
    char *program;
    uint64_t size; /* an estimate */
    uint64_t room; /* the most that the disk may take */
};

/* The owners that the jail sees depend on all of these ids, and on whether the tree can be
 * id-mapped. An image that is stored again may be unpacked differently, and gets a new time. */
static char *make_key(const struct node *root, const struct identity *identity,
                      const struct stat *tree)
{
    AUTO_CLOSE int mapped = source_open_mapped(root, identity);
    AUTO_FREE char *folder = path_parent(root->source);

    return xasprintf("%s-%d-%jd.%09ld-%u.%u-%u.%u-%u-%u", path_name(folder), FORMAT,
                     (intmax_t)tree->st_ctim.tv_sec, tree->st_ctim.tv_nsec, identity->uid,
                     identity->gid, root->uid, root->gid, getegid(),
                     mapped < 0 ? 0 : identity->subid_count);
}

struct census {
    uint64_t names;
    size_t top_length;
    const char *obstacle;
};

/* Version 1.5 silently leaves out the first kind of name, and goes astray on the second. */
static int count_name(const struct tree_entry *entry, unsigned char type, void *context)
{
    struct census *census = context;

    if (after_prefix(entry->name, "lost+found"))
        census->obstacle = "a name that starts with 'lost+found'";
    if (strlen(JAIL_TREE) + strlen(entry->path) - census->top_length >= PATH_MAX)
        census->obstacle = "so long a path";
    census->names++;
    return census->obstacle ? -1 : type == DT_DIR || !entry->depth ? TREE_DESCEND : TREE_SKIP;
}

/* Sets the job's size, or refuses a tree of which mkfs.erofs may make no true copy. */
static int examine_tree(struct job *job, struct error *error)
{
    const uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    const char *top = path_name(job->root->source);
    AUTO_FREE char *path = path_parent(job->root->source);
    AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO(facts_free) struct facts facts = {0};
    struct census census = {.top_length = strlen(top)};
    const struct tree_visitor visitor = {PATH_MAX / 2, count_name, NULL, &census};

    if (folder < 0 || tree_walk(folder, top, &visitor) < 0)
        return census.obstacle ? fail(error, MKFS " cannot be relied on for %s", census.obstacle)
                               : fail_errno(error, "cannot read '%s'", job->root->source);
    if (census.names > memory / 4 / MEMORY_FOR_NAME)
        return fail(error, MKFS " would take too much memory for %ju files",
                    (uintmax_t)census.names);
    if (facts_read(&facts, folder, error) < 0)
        return -1;
    job->size = facts.size + census.names * DISK_FOR_NAME;
    return 0;
}

/* Sets the job's room. Check first, so that a disk that cannot fit is not begun on every run. */
static int check_room(struct job *job, const struct cache_entry *disk, struct error *error)
{
    const uint64_t cap = disk->cap ?: UINT64_MAX;
    struct statvfs space;
    struct rlimit limit;

    if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || fstatvfs(disk->folder, &space) < 0)
        return fail_errno(error, "cannot measure the room in the cache");
    /* Some file systems give no size. */
    const uint64_t unused = space.f_blocks ? (uint64_t)space.f_bavail * space.f_frsize : UINT64_MAX;

    if (job->size > limit.rlim_cur)
        return fail(error, "the limit on file size is too low");
    if (job->size > cap)
        return fail(error, "the image is larger than " CAP_VARIABLE " allows");
    if (job->size > unused)
        return fail(error, "the cache's file system is too full");
    job->room = MIN(MIN(cap, unused), limit.rlim_cur);
    return 0;
}

static usec_t time_limit(const struct job *job)
{
    return (60 + job->size / SLOWEST_RATE) * SECOND;
}

/* In the jail's init. Only an ambient capability outlasts the exec of a user other than root. */
static int limit_and_empower(const struct job *job, uint64_t capabilities, struct error *error)
{
    if (capabilities_set(capabilities, capabilities, capabilities) < 0 ||
        prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_DAC_OVERRIDE, 0, 0) < 0 ||
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){job->room, job->room}) < 0 ||
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) < 0)
        return fail_errno(error, "cannot prepare to run " MKFS);
    return 0;
}

/* In the jail's init. In every version an extended inode has the file's own time, in full. */
static int run_mkfs(const struct job *job, int file, struct error *error)
{
    AUTO_FREE char *output = fd_path(file, NULL);
    const char *arguments[] = {job->program, "--quiet", "-Eforce-inode-extended",
                               output,       JAIL_TREE, NULL};
    const struct subprocess process = {(char *const *)arguments, .environment = (char *[]){NULL},
                                       .kept = &file, .kept_count = 1, .blocks_signals = true};
    AUTO(capture_free) struct capture capture = {0};

    if (subprocess_capture(process, 1 << 20, time_limit(job), &capture, error) < 0)
        return -1;
    /* Version 1.5 reports some failed writes, and then exits with 0. */
    const char *complaint = strstr(capture.errors, "<E> ");

    if (complaint)
        return fail(error, MKFS " failed: %.*s", (int)strcspn(complaint, "\n"), complaint);
    if (capture.status)
        return fail(error, MKFS " ended with status %d%s%.*s", capture.status,
                    *capture.errors ? ": " : "", (int)strcspn(capture.errors, "\n"),
                    capture.errors);
    return 0;
}

static void serve(struct service *service)
{
    const struct jail_plan *plan = service->plan;
    const struct job *job = plan->launch.context;
    struct error error;

    if (limit_and_empower(job, plan->identity->capabilities, &error) < 0 ||
        run_mkfs(job, plan->launch.extra[0].fd, &error) < 0)
        service_fail(service, &error, false);
    service_end(service, 0);
}

/* The jail has the ids of the run's own, and so sees the same owners. Its one capability lets it
 * read a file whatever the mode, and `file` is all that it can write. */
static int fill(int file, const struct job *job, struct error *error)
{
    AUTO(view_free) struct view view = {0};
    struct identity identity = *job->identity;
    struct node tree = *job->root;
    /* As a stream, since Landlock lets a program open those again by their paths in /proc. */
    struct jail_plan plan = {.launch = {.serve = serve,
                                        .context = (void *)job,
                                        .extra = {{file, FIRST_EXTRA}},
                                        .extra_count = 1},
                             .streams[FIRST_EXTRA] = {STREAM_KEEP, -1, NULL}};

    identity.capabilities = UINT64_C(1) << CAP_DAC_OVERRIDE;
    identity.many_ids = false;
    identity.device_group = 0;
    tree.path = (char *)JAIL_TREE;
    tree.copied = false;
    populate_start(&view);
    populate_libraries(&view);
    populate_in_place(&view, job->program);
    populate_bind(&view, "/dev/null", "/dev/null", FROM_SANDBOX, true);
    view_put(&view, tree);
    jail_plan_helper(&plan, &view, &identity);
    return helper_run(&plan, error);
}

static bool is_erofs(int file)
{
    enum { MAGIC_AT = 1024 };
    char magic[4];

    return pread(file, magic, sizeof(magic), MAGIC_AT) == sizeof(magic) &&
           memcmp(magic, "\xe2\xe1\xf5\xe0", sizeof(magic)) == 0;
}

/* Root's jail has another uid, and mkfs.erofs opens the file anew. Nobody else can: it has no name
 * while it is open to all. */
static int make(struct cache_entry *disk, const struct job *job, struct error *error)
{
    AUTO_CLOSE int file = entry_begin_unnamed(disk);

    if (file < 0 || fchmod(file, 0666) < 0)
        return fail_errno(error, "cannot write '%s'", disk->path);
    if (fill(file, job, error) < 0)
        return -1;
    if (!is_erofs(file))
        return fail(error, MKFS " made no file system");
    if (entry_commit_unnamed(disk, file) < 0)
        return fail_errno(error, "cannot write '%s'", disk->path);
    return 0;
}

/* The room is measured under the lock, since a run that held it may have made this very disk. */
static bool open_or_make(struct cache_entry *disk, struct job *job, struct error *error)
{
    if (examine_tree(job, error) < 0 || entry_lock(disk, time_limit(job), error) < 0)
        return false;
    const bool is_open =
        entry_open(disk) || (check_room(job, disk, error) == 0 && make(disk, job, error) == 0);

    entry_unlock(disk);
    return is_open;
}

int image_disk_get(struct cache_entry *disk, const struct node *root,
                   const struct identity *identity, struct error *error)
{
    static const struct engine_program mkfs = {MKFS, MKFS, "SBX_MKFS_EROFS",
                                               "install the package erofs-utils"};
    const char *cap = getenv(CAP_VARIABLE);
    struct stat tree;

    if (stat(root->source, &tree) < 0)
        return fail_errno(error, "cannot read '%s'", root->source);
    AUTO_FREE char *key = make_key(root, identity, &tree);
    const int usable = entry_locate(disk, IMAGE_DISKS, key, CAP_VARIABLE, error);

    if (usable <= 0 || entry_open(disk))
        return usable;
    if (!cap || !*cap)
        disk->cap = DEFAULT_CAP;
    AUTO_FREE char *program = find_engine_program(&mkfs, NULL, error);
    struct job job = {root, identity, .program = program};

    return program ? open_or_make(disk, &job, error) : -1;
}
