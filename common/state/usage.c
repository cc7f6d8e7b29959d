#include "state/usage.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/jobs.h"
#include "base/proc.h"

struct process {
    struct proc_stat stat;
    struct process *parent, *first_child, *next_sibling;
};

struct process_tree {
    struct process *items; /* by pid */
    size_t count;
};

bool process_start_time(pid_t pid, uint64_t *ticks)
{
    AUTO_FREE char *folder = xasprintf("/proc/%d", pid);
    struct proc_stat process;

    if (!proc_read_stat(AT_FDCWD, folder, &process))
        return false;
    *ticks = process.start_time;
    return true;
}

static usec_t from_ticks(uint64_t ticks)
{
    return ticks * SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
}

usec_t proc_cpu_time(int proc)
{
    AUTO_CLOSEDIR DIR *folder = open_folder(proc, ".");
    uint64_t ticks = 0;

    for (struct proc_stat process; proc_next(folder, &process);)
        ticks += process.own_ticks + process.reaped_ticks;
    return from_ticks(ticks);
}

static int compare_pids(const void *a, const void *b)
{
    return ((const struct process *)a)->stat.pid - ((const struct process *)b)->stat.pid;
}

static struct process *find(const struct process_tree *tree, pid_t pid)
{
    struct process key = {.stat.pid = pid};

    return tree->count ? bsearch(&key, tree->items, tree->count, sizeof(key), compare_pids) : NULL;
}

struct process_tree *process_tree_read(void)
{
    AUTO_CLOSEDIR DIR *proc = open_folder(AT_FDCWD, "/proc");
    struct process_tree *tree = xcalloc(1, sizeof(*tree));

    for (struct process process = {0}; proc_next(proc, &process.stat);) {
        tree->items = array_grow(tree->items, tree->count, sizeof(process));
        tree->items[tree->count++] = process;
    }
    if (tree->count > 1)
        qsort(tree->items, tree->count, sizeof(*tree->items), compare_pids);
    for (size_t i = 0; i < tree->count; i++) {
        struct process *process = &tree->items[i];

        process->parent = find(tree, process->stat.parent);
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
    return a->stat.start_time != b->stat.start_time ? a->stat.start_time < b->stat.start_time
                                                    : a->stat.pid < b->stat.pid;
}

/* Init is the youngest child that is not a helper: the runner may have inherited older ones. */
static const struct process *init_of(const struct process *runner)
{
    const struct process *child = runner ? runner->first_child : NULL, *youngest = NULL;

    for (; child; child = child->next_sibling)
        if (!streq(child->stat.name, HELPER_TITLE) && (!youngest || is_older(youngest, child)))
            youngest = child;
    return youngest;
}

/* The tracer of --explain. A program could take its name, but cannot give init such a child: the
 * kernel sets the exit signal of an orphan, and of a sibling made with CLONE_PARENT. */
static bool is_tracer(const struct process *process, const struct process *init)
{
    return process->parent == init && !process->stat.exit_signal;
}

/* The program is init's oldest child: the orphans that init adopts are younger. */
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

static bool has_ended(const struct process *process)
{
    return process->stat.state == 'Z' && process->stat.threads <= 1;
}

static bool is_stopped(const struct process *process)
{
    return process && process->stat.state == 'T';
}

static void add_up(struct usage *usage, const struct process *root, bool with_root)
{
    const struct process *process = with_root ? root : next_under(root, root);
    uint64_t ticks = with_root ? 0 : root->stat.reaped_ticks, pages = 0;

    for (; process; process = next_under(root, process)) {
        ticks += process->stat.own_ticks + process->stat.reaped_ticks;
        pages += process->stat.resident_pages;
        usage->processes += !has_ended(process) && (with_root || !is_tracer(process, root));
    }
    usage->cpu = from_ticks(ticks);
    usage->memory = pages * (uint64_t)sysconf(_SC_PAGESIZE);
}

struct usage process_tree_usage(const struct process_tree *tree, pid_t supervisor)
{
    const struct process *runner = find(tree, supervisor);
    const struct process *init = init_of(runner), *program = program_of(init);
    struct usage usage = {.known = runner != NULL};

    usage.stopped = is_stopped(runner) || is_stopped(program);
    if (init)
        add_up(&usage, init, false);
    return usage;
}

struct usage process_tree_container_usage(const struct process_tree *tree, pid_t first)
{
    const struct process *program = find(tree, first);
    struct usage usage = {.known = program != NULL, .stopped = is_stopped(program)};

    if (program)
        add_up(&usage, program, true);
    return usage;
}
