#include "state/usage.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    FIELD_PARENT = 4,
    FIELD_USER_TIME = 14,
    FIELD_SYSTEM_TIME,
    FIELD_CHILDREN_USER_TIME,
    FIELD_CHILDREN_SYSTEM_TIME,
    FIELD_THREADS = 20,
    FIELD_START_TIME = 22,
    FIELD_RESIDENT_PAGES = 24,
    FIELD_EXIT_SIGNAL = 38,
};

struct process {
    pid_t pid, parent_pid;
    bool stopped, ended, has_helper_title, has_exit_signal;
    uint64_t own_ticks, reaped_ticks, start_time, pages;
    struct process *parent, *first_child, *next_sibling;
};

struct process_tree {
    struct process *items; /* by pid */
    size_t count;
};

static bool parse_stat(const char *text, struct process *process)
{
    /* A process chooses its name, so only the last parenthesis is surely the kernel's. */
    const char *name_end = strrchr(text, ')');
    uint64_t fields[FIELD_EXIT_SIGNAL + 1];

    if (!name_end || strlen(name_end) < strlen(") S "))
        return false;
    const char *state = name_end + strlen(") "), *next = state + 1;

    for (size_t i = FIELD_PARENT; i < COUNT(fields); i++) {
        char *end;

        fields[i] = strtoull(next, &end, 10);
        if (end == next)
            return false;
        next = end;
    }
    *process = (struct process){
        .pid = (pid_t)strtol(text, NULL, 10),
        .parent_pid = (pid_t)fields[FIELD_PARENT],
        .stopped = *state == 'T',
        .ended = *state == 'Z' && fields[FIELD_THREADS] <= 1,
        .has_helper_title = strstr(text, " (" HELPER_TITLE ") "),
        .has_exit_signal = fields[FIELD_EXIT_SIGNAL],
        .own_ticks = fields[FIELD_USER_TIME] + fields[FIELD_SYSTEM_TIME],
        .reaped_ticks = fields[FIELD_CHILDREN_USER_TIME] + fields[FIELD_CHILDREN_SYSTEM_TIME],
        .start_time = fields[FIELD_START_TIME],
        .pages = fields[FIELD_RESIDENT_PAGES],
    };
    return true;
}

static bool read_process(int proc, const char *pid, struct process *process)
{
    char path[NAME_MAX + sizeof("/stat")], text[1024];

    snprintf(path, sizeof(path), "%s/stat", pid);
    AUTO_CLOSE int fd = openat(proc, path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof(text) - 1);

    if (length <= 0)
        return false;
    text[length] = '\0';
    return parse_stat(text, process);
}

bool process_start_time(pid_t pid, uint64_t *ticks)
{
    AUTO_FREE char *folder = xasprintf("/proc/%d", pid);
    struct process process;

    if (!read_process(AT_FDCWD, folder, &process))
        return false;
    *ticks = process.start_time;
    return true;
}

/* Skips the processes that end while they are read. */
static bool next_process(DIR *proc, struct process *process)
{
    for (const struct dirent *entry; proc && (entry = readdir(proc));)
        if (isdigit((unsigned char)*entry->d_name) &&
            read_process(dirfd(proc), entry->d_name, process))
            return true;
    return false;
}

static usec_t from_ticks(uint64_t ticks)
{
    return ticks * SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
}

usec_t proc_cpu_time(int proc)
{
    AUTO_CLOSEDIR DIR *folder = open_folder(proc, ".");
    uint64_t ticks = 0;

    for (struct process process; next_process(folder, &process);)
        ticks += process.own_ticks + process.reaped_ticks;
    return from_ticks(ticks);
}

static int compare_pids(const void *a, const void *b)
{
    return ((const struct process *)a)->pid - ((const struct process *)b)->pid;
}

static struct process *find(const struct process_tree *tree, pid_t pid)
{
    struct process key = {.pid = pid};

    return tree->count ? bsearch(&key, tree->items, tree->count, sizeof(key), compare_pids) : NULL;
}

struct process_tree *process_tree_read(void)
{
    AUTO_CLOSEDIR DIR *proc = open_folder(AT_FDCWD, "/proc");
    struct process_tree *tree = xcalloc(1, sizeof(*tree));

    for (struct process process; next_process(proc, &process);) {
        tree->items = array_grow(tree->items, tree->count, sizeof(process));
        tree->items[tree->count++] = process;
    }
    if (tree->count > 1)
        qsort(tree->items, tree->count, sizeof(*tree->items), compare_pids);
    for (size_t i = 0; i < tree->count; i++) {
        struct process *process = &tree->items[i];

        process->parent = find(tree, process->parent_pid);
        if (process->parent) {
            process->next_sibling = process->parent->first_child;
            process->parent->first_child = process;
        }
    }
    return tree;
}

void process_tree_free(struct process_tree **tree)
{
    if (*tree)
        free((*tree)->items);
    free(take_pointer(tree));
}

static bool is_older(const struct process *a, const struct process *b)
{
    return a->start_time != b->start_time ? a->start_time < b->start_time : a->pid < b->pid;
}

/* The runner may have inherited older children. */
static const struct process *init_of(const struct process *runner)
{
    const struct process *child = runner ? runner->first_child : NULL, *youngest = NULL;

    for (; child; child = child->next_sibling)
        if (!child->has_helper_title && (!youngest || is_older(youngest, child)))
            youngest = child;
    return youngest;
}

/* The tracer of --explain. A program could take its name, but cannot give init such a child: the
 * kernel sets the exit signal of an orphan, and of a sibling made with CLONE_PARENT. */
static bool is_tracer(const struct process *process, const struct process *init)
{
    return process->parent == init && !process->has_exit_signal;
}

/* Init adopts younger orphans. */
static const struct process *program_of(const struct process *init)
{
    const struct process *child = init ? init->first_child : NULL, *oldest = NULL;

    for (; child; child = child->next_sibling)
        if (!is_tracer(child, init) && (!oldest || is_older(child, oldest)))
            oldest = child;
    return oldest;
}

/* The next descendant of `root`, depth first. */
static const struct process *next_under(const struct process *root, const struct process *current)
{
    /* A pid that was reused during the scan can close a loop, which must pass through root. */
    if (current->first_child)
        return current->first_child == root ? NULL : current->first_child;
    while (current != root && !current->next_sibling)
        current = current->parent;
    return current == root || current->next_sibling == root ? NULL : current->next_sibling;
}

static void add_up(struct usage *usage, const struct process *root, bool with_root)
{
    const struct process *process = with_root ? root : next_under(root, root);
    uint64_t ticks = with_root ? 0 : root->reaped_ticks, pages = 0;

    for (; process; process = next_under(root, process)) {
        ticks += process->own_ticks + process->reaped_ticks;
        pages += process->pages;
        usage->processes += !process->ended && (with_root || !is_tracer(process, root));
    }
    usage->cpu = from_ticks(ticks);
    usage->memory = pages * (uint64_t)sysconf(_SC_PAGESIZE);
}

struct usage process_tree_usage(const struct process_tree *tree, pid_t supervisor)
{
    const struct process *runner = find(tree, supervisor);
    const struct process *init = init_of(runner), *program = program_of(init);
    struct usage usage = {.known = runner != NULL};

    usage.stopped = (runner && runner->stopped) || (program && program->stopped);
    if (init)
        add_up(&usage, init, false);
    return usage;
}

struct usage process_tree_container_usage(const struct process_tree *tree, pid_t first)
{
    const struct process *program = find(tree, first);
    struct usage usage = {.known = program != NULL, .stopped = program && program->stopped};

    if (program)
        add_up(&usage, program, true);
    return usage;
}
