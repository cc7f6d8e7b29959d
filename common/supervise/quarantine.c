#include "supervise/quarantine.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"
#include "protect/search.h"
#include "supervise/git-objects.h"

#define PAUSE (250 * MILLISECOND)

struct quarantine {
    const struct writable_repository *repository;
    int git, parent; /* the repository's folder, and the folder of quarantines in it */
    struct object_copier copier;
    int number; /* the errno if it could not be opened */
};

static int open_inner(int parent, const char *name)
{
    return parent < 0 ? -1 : openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

void quarantines_open(struct quarantines *quarantines, const struct view *view)
{
    const struct protection *protection = view->protection;

    quarantines->count = protection->repository_count;
    quarantines->items = xcalloc(quarantines->count, sizeof(*quarantines->items));
    for (size_t i = 0; i < quarantines->count; i++) {
        struct quarantine *each = &quarantines->items[i];

        each->repository = &protection->repositories[i];
        each->git = open_resolved(AT_FDCWD, each->repository->folder, O_PATH | O_DIRECTORY,
                                  RESOLVE_NO_SYMLINKS);
        each->parent = open_inner(each->git, QUARANTINE_PARENT);
        each->copier.from = open_inner(each->parent, each->repository->quarantine);
        each->copier.to = each->copier.from < 0 ? -1 : open_inner(each->git, "objects");
        each->number = each->copier.to < 0 || flock(each->copier.from, LOCK_SH) < 0 ? errno : 0;
    }
}

/* Git locks HEAD or the index for nearly every change, so a few watches tell when to look. Polling
 * finds the rest, and all of it if the user has no watches left. */
static int watch_repositories(const struct quarantines *quarantines)
{
    const int watches = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

    for (size_t i = 0; watches >= 0 && i < quarantines->count; i++) {
        const int git = quarantines->items[i].git;
        AUTO(strings_free) struct strings names = list_folder(git, "worktrees");

        for (size_t j = 0; j <= names.count; j++) {
            AUTO_FREE char *name =
                j < names.count ? xasprintf("worktrees/%s", names.items[j]) : xstrdup(".");
            AUTO_FREE char *path = fd_path(git, name);

            inotify_add_watch(watches, path, IN_CREATE | IN_DELETE | IN_MOVED_TO | IN_DONT_FOLLOW);
        }
    }
    return watches;
}

/* The watches stay open: closing them takes milliseconds, for which nobody should wait. */
void quarantines_serve(struct quarantines *quarantines, int init, int requests, int answers)
{
    struct pollfd events[] = {
        {init, POLLIN, 0}, {requests, POLLIN, 0}, {watch_repositories(quarantines), POLLIN, 0}};
    char byte, buffer[4096];
    struct error ignored;

    while (poll(events, COUNT(events), (int)(PAUSE / MILLISECOND)) < 0 || !events[0].revents) {
        if (events[1].revents && recv(requests, &byte, 1, 0) <= 0)
            return;
        if (events[2].revents)
            (void)!read(events[2].fd, buffer, sizeof(buffer));
        for (size_t i = 0; i < quarantines->count; i++)
            if (!quarantines->items[i].number)
                objects_copy(&quarantines->items[i].copier, &ignored);
        if (events[1].revents)
            send(answers, &byte, 1, MSG_NOSIGNAL);
    }
}

static int copy_and_remove(const struct quarantine *quarantine, const char *name, int from,
                           struct error *error)
{
    struct object_copier copier = {from, .to = quarantine->copier.to};
    int result = objects_copy(&copier, error);

    strings_free(&copier.bad_packs);
    if (result == 0)
        tree_remove(quarantine->parent, name);
    return result;
}

static void recover_others(const struct quarantine *quarantine)
{
    AUTO(strings_free) struct strings names = list_folder(quarantine->parent, ".");
    struct error ignored;

    for (size_t i = 0; i < names.count; i++) {
        AUTO_CLOSE int left = after_prefix(names.items[i], QUARANTINE_PREFIX)
                                  ? open_inner(quarantine->parent, names.items[i])
                                  : -1;
        /* A run that starts has the parent's lock until it has locked its own folder. */
        const bool is_left = left >= 0 && flock(quarantine->parent, LOCK_EX | LOCK_NB) == 0 &&
                             flock(left, LOCK_EX | LOCK_NB) == 0;

        flock(quarantine->parent, LOCK_UN);
        if (is_left)
            copy_and_remove(quarantine, names.items[i], left, &ignored);
    }
}

static int finish(const struct quarantine *quarantine, struct error *error)
{
    const struct writable_repository *repository = quarantine->repository;

    errno = quarantine->number;
    /* The host has removed the repository. */
    if (errno == ENOENT)
        return 0;
    if (errno ? fail_errno(error, "cannot open it")
              : copy_and_remove(quarantine, repository->quarantine, quarantine->copier.from, error))
        return error_context(
            error, "cannot add the objects in '%s/" QUARANTINE_PARENT "/%s' to the repository",
            repository->folder, repository->quarantine);
    recover_others(quarantine);
    return 0;
}

int quarantines_finish(struct quarantines *quarantines, struct error *error)
{
    int result = 0;

    for (size_t i = 0; i < quarantines->count; i++)
        if (finish(&quarantines->items[i], error) < 0)
            result = -1;
    return result;
}
