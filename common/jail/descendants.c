#include "jail/descendants.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

/* Where orphans cannot be kept, as in older gVisors, the descendants are known by a limit that is
 * inherited and that no kernel enforces. Otherwise 0. */
static rlim_t mark;

struct relative {
    pid_t pid, parent;
    bool is_ours, has_ended;
};

void descendants_track(void)
{
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) == 0)
        return;
    mark = ((rlim_t)1 << 60) + now();
    setrlimit(RLIMIT_RSS, &(struct rlimit){mark, RLIM_INFINITY});
}

static bool read_relative(int proc, const char *name, struct relative *relative)
{
    AUTO_FREE char *path = xasprintf("%s/stat", name);
    pid_t pid = (pid_t)strtol(name, NULL, 10);
    AUTO_FREE char *text = pid > 0 ? read_file(proc, path, 4096, NULL) : NULL;
    /* A process chooses its name, so only the last parenthesis is surely the kernel's. */
    const char *rest = text ? strrchr(text, ')') : NULL;
    struct rlimit limit;

    if (!rest || strlen(rest) < strlen(") S 1") || pid == getpid())
        return false;
    *relative = (struct relative){pid, (pid_t)strtol(rest + strlen(") S "), NULL, 10),
                                  .has_ended = rest[2] == 'Z'};
    relative->is_ours =
        relative->parent == getpid() ||
        (mark && prlimit(pid, RLIMIT_RSS, NULL, &limit) == 0 && limit.rlim_cur == mark);
    return true;
}

static int compare_pids(const void *one, const void *other)
{
    return ((const struct relative *)one)->pid - ((const struct relative *)other)->pid;
}

static void find_descendants(struct relative *all, size_t count)
{
    qsort(all, count, sizeof(*all), compare_pids);
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t i = 0; i < count; i++) {
            const struct relative *parent = bsearch(&(struct relative){.pid = all[i].parent}, all,
                                                    count, sizeof(*all), compare_pids);

            if (!all[i].is_ours && parent && parent->is_ours)
                grew = all[i].is_ours = true;
        }
    }
}

/* Returns how many were alive. */
static size_t signal_all(int signal)
{
    AUTO_CLOSEDIR DIR *proc = open_folder(AT_FDCWD, "/proc");
    AUTO_FREE struct relative *all = NULL;
    size_t count = 0, alive = 0;

    for (const struct dirent *entry; proc && (entry = next_entry(proc));) {
        struct relative relative;

        if (!read_relative(dirfd(proc), entry->d_name, &relative))
            continue;
        all = array_grow(all, count, sizeof(*all));
        all[count++] = relative;
    }
    if (count)
        find_descendants(all, count);
    for (size_t i = 0; i < count; i++)
        alive += all[i].is_ours && kill(all[i].pid, signal) == 0 && !all[i].has_ended;
    return alive;
}

void descendants_signal(int signal)
{
    signal_all(signal);
}

/* One that forks and exits in turns can slip past a scan, but it stays our child. */
void descendants_end(void)
{
    enum { MOST_ROUNDS = 2000 };
    const struct timespec pause = to_timespec(MILLISECOND);

    for (int round = 0; round < MOST_ROUNDS; round++) {
        size_t alive = signal_all(SIGKILL);
        pid_t reaped;

        while ((reaped = waitpid(-1, NULL, WNOHANG | __WALL)) > 0)
            continue;
        if (reaped < 0 && !alive)
            return;
        nanosleep(&pause, NULL);
    }
}
