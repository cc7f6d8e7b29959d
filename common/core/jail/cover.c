#include "core/jail/cover.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>

#include "base/file.h"
#include "base/jobs.h"
#include "core/jail/stage.h"

struct covering {
    int mounts;
    const struct identity *identity;
    const struct node *node;
};

/* Works in a copy of the mount namespace, so that the program never sees the staging tmpfs. */
static int make_cover(const struct node *node, bool is_folder)
{
    AUTO_CLOSE int cover = -1;

    umask(0);
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        stage_enter() < 0)
        return -1;
    cover = stage_part(is_folder ? S_IFDIR | 0755 : S_IFREG | 0644, node->source, 0);
    return cover < 0 || mount_set_read_only(cover) < 0 ? -1 : take_fd(&cover);
}

static int enter_and_cover(void *context, struct error *error)
{
    const struct covering *covering = context;
    AUTO_CLOSE int user = ioctl(covering->mounts, NS_GET_USERNS);
    struct stat status;

    prctl(PR_SET_NAME, HELPER_TITLE);
    if (user < 0 || setns(user, CLONE_NEWUSER) < 0 || setns(covering->mounts, CLONE_NEWNS) < 0)
        return fail_errno(error, "cannot enter the sandbox");
    if (identity_assume(covering->identity, error) < 0)
        return -1;
    AUTO_CLOSE int point =
        open_resolved(AT_FDCWD, covering->node->path, O_PATH | O_NOFOLLOW, RESOLVE_NO_SYMLINKS);
    AUTO_CLOSE int cover = point < 0 || fstat(point, &status) < 0
                               ? -1
                               : make_cover(covering->node, S_ISDIR(status.st_mode));

    if (cover >= 0 && setns(covering->mounts, CLONE_NEWNS) == 0 &&
        mount_attach(cover, point, "") == 0)
        return 0;
    /* The file has been removed again, or the program cannot reach it either. */
    return errno == ENOENT || errno == EACCES ? 1 : fail_errno(error, "cannot mount over the file");
}

int cover_again(int mounts, const struct identity *identity, const struct node *node,
                struct error *error)
{
    return job_run(jobs_fork, "the process that hides the file", enter_and_cover,
                   &(struct covering){mounts, identity, node}, error);
}
