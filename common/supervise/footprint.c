#include "supervise/footprint.h"

#include <ctype.h>
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/proc.h"

enum { LARGEST_TEXT = 16 << 20, BLOCK_SIZE = 512 };

struct sums {
    bool is_exact;
    uint64_t anonymous, mapped_shared, in_files, tasks;
    void *memory_files; /* a tree of the inode numbers that `in_files` has */
};

static char *read_in(int proc, const char *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);

    return read_file(proc, path, LARGEST_TEXT, NULL);
}

static int compare_inodes(const void *one, const void *other)
{
    return (one > other) - (one < other);
}

/* A memfd takes memory even when it is not mapped. */
static void add_memory_files(struct sums *sums, int proc, const char *folder)
{
    AUTO_FREE char *path = xasprintf("%s/fd", folder);
    AUTO_CLOSEDIR DIR *files = open_folder(proc, path);
    struct stat status;

    for (const struct dirent *entry; files && (entry = next_entry(files));) {
        AUTO_FREE char *target = read_link(dirfd(files), entry->d_name);

        if (!target || !after_prefix(target, "/memfd:") ||
            fstatat(dirfd(files), entry->d_name, &status, 0) < 0)
            continue;
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        const void *key = (void *)(uintptr_t)status.st_ino;

        if (tfind(key, &sums->memory_files, compare_inodes))
            continue;
        tsearch(key, &sums->memory_files, compare_inodes);
        sums->in_files += (uint64_t)status.st_blocks * BLOCK_SIZE;
    }
}

/* Returns false for a thread that has ended, and so shows no memory. */
static bool add_task(struct sums *sums, int proc, const char *folder)
{
    AUTO_FREE char *status = read_in(proc, folder, "status");

    if (!status || !keyed_text(status, "RssAnon"))
        return false;
    /* We may not be allowed to read smaps_rollup of a process that is not dumpable. */
    AUTO_FREE char *shares = sums->is_exact ? read_in(proc, folder, "smaps_rollup") : NULL;
    const bool has_shares = shares && keyed_text(shares, "Pss_Anon");

    sums->anonymous +=
        1024 * (keyed_number(status, "VmPTE") +
                (has_shares ? keyed_number(shares, "Pss_Anon") + keyed_number(shares, "SwapPss")
                            : keyed_number(status, "RssAnon") + keyed_number(status, "VmSwap")));
    sums->mapped_shared +=
        1024 * (has_shares ? keyed_number(shares, "Pss_Shmem") : keyed_number(status, "RssShmem"));
    sums->tasks += keyed_number(status, "Threads");
    add_memory_files(sums, proc, folder);
    return true;
}

/* A process's first thread may have ended before the others. */
static void add_process(struct sums *sums, int proc, const char *pid)
{
    if (add_task(sums, proc, pid))
        return;
    AUTO_FREE char *path = xasprintf("%s/task", pid);
    AUTO_CLOSEDIR DIR *threads = open_folder(proc, path);

    for (const struct dirent *entry; threads && (entry = next_entry(threads));)
        if (add_task(sums, dirfd(threads), entry->d_name))
            return;
    sums->tasks++;
}

/* The last two columns are the resident and the swapped bytes. */
static uint64_t segment_bytes(int segments)
{
    AUTO_FREE char *text =
        lseek(segments, 0, SEEK_SET) == 0 ? read_all(segments, LARGEST_TEXT, NULL) : NULL;
    uint64_t bytes = 0;

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        uint64_t last = 0, before_last = 0;

        for (char *word; (word = strsep(&line, " "));)
            if (*word) {
                before_last = last;
                last = strtoull(word, NULL, 10);
            }
        bytes += before_last + last;
    }
    return bytes;
}

static void keep(void *unused)
{
    (void)unused;
}

static struct footprint measure(const struct footprint_sources *sources, bool is_exact)
{
    AUTO_CLOSEDIR DIR *proc = open_folder(sources->proc, ".");
    struct sums sums = {is_exact, .in_files = segment_bytes(sources->segments)};
    struct statvfs space;

    for (const struct dirent *entry; proc && (entry = next_entry(proc));)
        if (isdigit((unsigned char)*entry->d_name))
            add_process(&sums, dirfd(proc), entry->d_name);
    tdestroy(sums.memory_files, keep);
    if (fstatvfs(sources->space, &space) == 0)
        sums.in_files += (space.f_blocks - space.f_bfree) * space.f_frsize;
    /* Mapped shared memory is mostly in those files. */
    return (struct footprint){sums.anonymous + MAX(sums.mapped_shared, sums.in_files), sums.tasks};
}

struct footprint footprint_measure(const struct footprint_sources *sources, uint64_t exact_above)
{
    const struct footprint quick = measure(sources, false);

    return quick.memory > exact_above ? measure(sources, true) : quick;
}
