/* The shared mechanisms of base/: subprocesses, atomic files, tree walks and /proc. */
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/atomic-file.h"
#include "base/file.h"
#include "base/jobs.h"
#include "base/proc.h"
#include "base/subprocess.h"
#include "base/tree.h"
#include "core/seccomp/filter.h"
#include "tap.h"

static struct capture capture;
static struct error error;

static int shell(const char *script, struct subprocess process, size_t limit, usec_t timeout)
{
    const char *const arguments[] = {"sh", "-c", script, NULL};

    process.arguments = (char *const *)arguments;
    return subprocess_capture(process, limit, timeout, &capture, &error);
}

static void check_subprocesses(void)
{
    const struct subprocess plain = {0};
    AUTO_CLOSE int input = memory_file("in", 2), inherited = dup2(input, 9);

    shell("cat; echo oops >&2; exit 3", (struct subprocess){.streams = {input}}, 2, NEVER);
    check(streq(capture.output, "in") && streq(capture.errors, "oops\n") && capture.status == 3,
          "the input, both outputs and the status come through");
    check(shell("printf abc", plain, 2, NEVER) < 0 && error.number == EFBIG,
          "one byte past the limit is a failure");
    shell("exec sleep 100", plain, 1, 10 * MILLISECOND);
    check_contains(error.text, "did not end within", "so is a timeout");
    check(shell("head -c 100000 /dev/zero | tr '\\0' x >&2", plain, 1, NEVER) == 0 &&
              strlen(capture.errors) == sizeof(capture.errors) - 1,
          "a long stderr is cut, and does not block");
    shell("test -e /dev/fd/9", plain, 1, NEVER);
    check(capture.status == 0, "a program of our job inherits descriptors");
    shell("test -e /dev/fd/9", (struct subprocess){.is_detached = true}, 1, NEVER);
    check(capture.status == 1, "a detached one does not");
    shell("test -e /dev/fd/9",
          (struct subprocess){.is_detached = true, .kept = &inherited, .kept_count = 1}, 1, NEVER);
    check(capture.status == 0, "unless they are kept");
    signal(SIGCHLD, SIG_IGN);
    shell("kill $$", plain, 1, NEVER);
    check(capture.status == 128 + SIGTERM && signal(SIGCHLD, SIG_DFL) == SIG_IGN,
          "an ignored SIGCHLD loses no status, and stays ignored");
    check(subprocess_start(
              &(struct subprocess){.arguments = (char *[]){(char *)"/missing", NULL}}) < 0 &&
              errno == ENOENT,
          "a missing program gives its errno");
}

static int die(void *context, struct error *unused)
{
    (void)context, (void)unused;
    return raise(SIGKILL);
}

static void check_atomic_files(int folder)
{
    struct atomic_file file;

    atomic_write(folder, NULL, "file", 0640, "old", 3);
    write_all(atomic_open(&file, folder, 0600), "lost", 4);
    atomic_discard(&file);
    check_text(read_file(folder, "file", 9, NULL), "old", "a discarded file replaces nothing");
    atomic_write(folder, NULL, "file", 0640, "new", 3);
    check_text(read_file(folder, "file", 9, NULL), "new", "a committed one does");
    mkdirat(folder, "folder", 0700);
    check(atomic_write(folder, NULL, "folder", 0600, "", 0) < 0 && errno == EISDIR &&
              list_folder(folder, ".").count == 2,
          "none leaves a temporary file, even if it fails");
}

static void check_trees(int folder, const char *path)
{
    enum { DEPTH = 100 };
    int deepest = dup(folder);
    uint64_t bytes = 0;

    for (int i = 0; i < DEPTH; i++) {
        AUTO_CLOSE int above = deepest;

        mkdirat(above, "0", 0700);
        deepest = openat(above, "0", O_PATH | O_CLOEXEC);
    }
    check(symlinkat(path, deepest, "loop") == 0 && tree_measure(folder, "0", &bytes) &&
              bytes >= UINT64_C(4096) * (DEPTH + 1) && bytes < UINT64_C(4096) * 2 * DEPTH,
          "a tree is measured, and its links are not followed");
    check(tree_remove(folder, "0") == 0 && list_folder(folder, ".").count == 2,
          "a deep tree is removed, and nothing else");
}

static void check_proc(void)
{
    struct proc_stat fields;

    prctl(PR_SET_NAME, "a) R 1 (b");
    check(proc_read_stat(AT_FDCWD, "/proc/self", &fields) && fields.parent == getppid() &&
              streq(fields.name, "a) R 1 (b"),
          "a process cannot forge its parent by its name");
    check(keyed_number("Name:\tRss: 1\nRssAnon:\t2 kB\nRss:\t  3 kB\n", "Rss") == 3,
          "a key is a whole word at the start of a line");
}

static int open_errno(int folder, const char *path, int flags, unsigned resolve)
{
    AUTO_CLOSE int fd = open_resolved(folder, path, flags, resolve | RESOLVE_NO_SYMLINKS);

    return fd < 0 ? errno : 0;
}

static void open_all(int folder, int results[])
{
    static const char *const paths[] = {"",     ".",      "/",     "/usr//bin/", "d/f",
                                        "d/f/", "d/",     "l",     "l/",         "l/f",
                                        "d/l",  "d/none", "d/f/x", "./d/./f",    "../.."};
    static const int flags[] = {O_PATH, O_PATH | O_NOFOLLOW, O_PATH | O_DIRECTORY, O_RDONLY};

    for (size_t i = 0; i < COUNT(paths); i++)
        for (size_t j = 0; j < COUNT(flags); j++) {
            *results++ = open_errno(folder, paths[i], flags[j], 0);
            *results++ = open_errno(folder, paths[i], flags[j], RESOLVE_BENEATH);
        }
}

/* Last, since the filter stays. */
static void check_opening_without_openat2(int folder)
{
    int with[128] = {0}, without[COUNT(with)] = {0};

    check(mkdirat(folder, "d", 0700) == 0 && mknodat(folder, "d/f", S_IFREG | 0600, 0) == 0 &&
              symlinkat("d", folder, "l") == 0 && symlinkat("f", folder, "d/l") == 0,
          "the files to open are made");
    open_all(folder, with);
    check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
              filter_load(&floor_filters[GUARD_SETUID], &error) == 0,
          "openat2() is denied");
    open_all(folder, without);
    check(memcmp(with, without, sizeof(with)) == 0, "open_resolved() does the same without it");
}

int main(void)
{
    AUTO_FREE char *path = xasprintf("%s/base.XXXXXX", getenv("TMPDIR") ?: "/tmp");
    AUTO_CLOSE int folder = mkdtemp(path) ? open(path, O_PATH | O_CLOEXEC) : -1;

    check_subprocesses();
    job_run(jobs_fork, "the job", die, NULL, &error);
    check_text(error.text, "the job ended unexpectedly", "a job that dies is an error");
    check_atomic_files(folder);
    check_trees(folder, path);
    check_proc();
    check_opening_without_openat2(folder);
    tree_remove(AT_FDCWD, path);
    return tap_done();
}
