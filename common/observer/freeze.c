/* Stopping the sandbox with PTRACE_INTERRUPT. Unlike with SIGSTOP, no parent or shell notices.
 *
 * Init's main thread waits for any child, and so may consume the notification of a stop. So this
 * file never calls wait(): it polls the task with PTRACE_GETSIGINFO. */
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/proc.h"
#include "observer/fixup.h"

/* A task stops only once its system call has ended, or can be interrupted. */
#define TIMEOUT (5 * SECOND)

static struct tasks tasks;
static bool has_stopped_tracer;

bool task_is_gone(pid_t id)
{
    AUTO_FREE char *status = proc_read(id, "status");
    const char *state = keyed_text(status, "State");

    return !state || *state == 'Z' || *state == 'X';
}

bool await_stop(pid_t id, siginfo_t *stop, usec_t deadline)
{
    enum { QUICK_TRIES = 20, PAUSE = 100 };

    for (unsigned tries = 0; ptrace(PTRACE_GETSIGINFO, id, NULL, stop) < 0; tries++) {
        if (now() >= deadline || (tries >= QUICK_TRIES && task_is_gone(id)))
            return false;
        if (tries < QUICK_TRIES)
            sched_yield();
        else
            usleep(PAUSE);
    }
    return true;
}

void task_interrupt(struct task *task)
{
    task->state = ptrace(PTRACE_INTERRUPT, task->id, NULL, NULL) == 0 ? TASK_STOPPING : TASK_FREE;
}

/* If the task stops for a signal, deliver the signal and interrupt the task again. */
static bool has_stopped(struct task *task, usec_t deadline)
{
    siginfo_t stop;

    while (task->state == TASK_STOPPING && await_stop(task->id, &stop, deadline)) {
        if (stop.si_code >> 8 == PTRACE_EVENT_STOP) {
            task->state = TASK_STOPPED;
        } else {
            task_interrupt(task);
            syscall(SYS_ptrace, PTRACE_CONT, task->id, 0, stop.si_signo);
        }
    }
    if (task->state == TASK_STOPPING && task_is_gone(task->id))
        task->state = TASK_FREE;
    return task->state != TASK_STOPPING;
}

bool task_await(struct task *task)
{
    return has_stopped(task, deadline_in(TIMEOUT)) && task->state == TASK_STOPPED;
}

/* A task in vfork() cannot stop before its child executes, and the child is stopped. */
static bool waits_in_vfork(pid_t id)
{
    AUTO_FREE char *call = proc_read(id, "syscall");
    char *rest = NULL;
    long number = call ? strtol(call, &rest, 10) : -1;

#ifdef SYS_vfork
    if (number == SYS_vfork)
        return true;
#endif
    return number == SYS_clone && (strtoul(rest, NULL, 16) & CLONE_VFORK);
}

static bool await_frozen(struct task *task, usec_t deadline)
{
    while (!has_stopped(task, deadline_in(MILLISECOND)) && !waits_in_vfork(task->id))
        if (now() >= deadline)
            return false;
    return true;
}

struct task *frozen_task(pid_t id)
{
    for (size_t i = 0; i < tasks.count; i++)
        if (tasks.items[i].id == id)
            return &tasks.items[i];
    return NULL;
}

static void seize(pid_t id, pid_t process, pid_t caller)
{
    bool seized = syscall(SYS_ptrace, PTRACE_SEIZE, id, 0, PTRACE_O_TRACESYSGOOD) == 0;

    tasks.items = xrealloc(tasks.items, tasks.count + 1, sizeof(*tasks.items));
    tasks.items[tasks.count++] = (struct task){id, process, seized ? TASK_SEIZED : TASK_FREE};
    if (seized && id != caller)
        task_interrupt(&tasks.items[tasks.count - 1]);
}

/* Under gVisor only its kernel, the caller, holds folders. It traces the processes that run the
 * program's code, and would fail on one that we had seized. */
static bool is_exempt(pid_t process, pid_t caller)
{
    AUTO_FREE char *thread = xasprintf("/proc/%d/task/%d", process, caller);

    return fixup.plan->nests && access(thread, F_OK) < 0;
}

/* Returns whether any new task was seized, and so may have started another meanwhile. */
static bool seize_new_tasks(pid_t caller)
{
    AUTO(strings_free) struct strings processes = list_folder(AT_FDCWD, "/proc");
    bool found = false;

    for (size_t i = 0; i < processes.count; i++) {
        pid_t process = (pid_t)strtol(processes.items[i], NULL, 10);

        if (process <= 1 || is_exempt(process, caller))
            continue;
        AUTO_FREE char *path = xasprintf("/proc/%d/task", process);
        AUTO(strings_free) struct strings threads = list_folder(AT_FDCWD, path);

        for (size_t j = 0; j < threads.count; j++) {
            pid_t id = (pid_t)strtol(threads.items[j], NULL, 10);

            if (frozen_task(id))
                continue;
            seize(id, process, caller);
            found |= tasks.items[tasks.count - 1].state != TASK_FREE;
        }
    }
    return found;
}

struct tasks *freeze(pid_t caller)
{
    const usec_t deadline = deadline_in(TIMEOUT);
    bool found;

    /* Tasks that --explain traces cannot be seized. With the tracer stopped, they halt at
     * their next call. */
    has_stopped_tracer = tracer_process() && kill(tracer_process(), SIGSTOP) == 0;
    do {
        found = seize_new_tasks(caller);
        for (size_t i = 0; i < tasks.count; i++)
            if (tasks.items[i].id != caller && !await_frozen(&tasks.items[i], deadline))
                return NULL;
    } while (found);
    return &tasks;
}

bool thaw(void)
{
    size_t left = 0;

    for (size_t i = 0; i < tasks.count; i++) {
        struct task *task = &tasks.items[i];

        if (task->state == TASK_SEIZED)
            task_interrupt(task);
        if (!has_stopped(task, 0))
            tasks.items[left++] = *task;
        else if (task->state == TASK_STOPPED)
            ptrace(PTRACE_DETACH, task->id, NULL, NULL);
    }
    tasks.count = left;
    if (has_stopped_tracer)
        kill(tracer_process(), SIGCONT);
    has_stopped_tracer = false;
    return left;
}
