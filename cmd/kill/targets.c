#include "cmd/kill/targets.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "cgroup/members.h"
#include "state/kept.h"
#include "state/lock.h"
#include "state/request.h"

/* How long a supervisor gets to write its report, and how long the kernel gets to end it. */
#define SUPERVISOR_GRACE (3 * SECOND)
#define KERNEL_GRACE (30 * SECOND)

#define PROGRESS_INTERVAL (100 * MILLISECOND)

enum { RESERVED_DESCRIPTORS = 8 };

struct target {
    const struct sandbox *sandbox;
    int pidfd;
    int save_status; /* the file that holds its struct save_status, or -1 */
    bool is_done;    /* it has ended, or its failure has been reported */
};

/* An action on a target whose pidfd is open. */
struct kill_step {
    int (*act)(struct target *target, const struct kill_step *step, struct error *error);
    struct request request;
    usec_t deadline;
    const struct targets *targets;
};

void targets_add(struct targets *targets, const struct sandbox *sandbox)
{
    for (size_t i = 0; i < targets->count; i++)
        if (targets->items[i].sandbox == sandbox)
            return;
    targets->items = array_grow(targets->items, targets->count, sizeof(*targets->items));
    targets->items[targets->count++] =
        (struct target){.sandbox = sandbox, .pidfd = -1, .save_status = -1};
}

void targets_free(struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++) {
        close_fd(&targets->items[i].pidfd);
        close_fd(&targets->items[i].save_status);
    }
    free(take_pointer(&targets->items));
    targets->count = 0;
}

static int send_plain(struct target *target, const struct kill_step *step, struct error *error)
{
    if (pidfd_send_signal(target->pidfd, step->request.signal, NULL, 0) < 0)
        return fail_errno(error, "cannot signal its runner");
    return 0;
}

/* Like a stopped supervisor, a paused container must be resumed before it can end. */
static int signal_container(struct target *target, const struct kill_step *step,
                            struct error *error)
{
    const char *freezer = step->request.everyone ? target->sandbox->freezer : NULL;

    if (send_plain(target, step, error) < 0)
        return -1;
    if (freezer && step->request.signal == SIGKILL)
        members_signal(freezer, SIGKILL);
    else if (freezer)
        members_freeze(freezer, false, error);
    return 0;
}

static int send_request(struct target *target, const struct kill_step *step, struct error *error)
{
    struct request request = step->request;

    if (target->sandbox->process_identity)
        return signal_container(target, step, error);
    if (request_send(target->pidfd, request, error) < 0) {
        /* A full signal queue must not save a sandbox from the KILL that follows. */
        return error->number == EAGAIN && request.everyone ? 0 : -1;
    }
    /* A stopped supervisor reads no requests. */
    if (request.everyone || request.signal == SIGCONT)
        pidfd_send_signal(target->pidfd, SIGCONT, NULL, 0);
    return 0;
}

static int await_end(struct target *target, const struct kill_step *step, struct error *error)
{
    struct pollfd ended = {.fd = target->pidfd, .events = POLLIN};
    int ready;

    do {
        struct timespec left = time_until(step->deadline);

        ready = ppoll(&ended, 1, step->deadline == NEVER ? NULL : &left, NULL);
    } while (ready < 0 && errno == EINTR);
    target->is_done = ready > 0;
    return ready < 0 ? fail_errno(error, "cannot wait for its runner") : 0;
}

static struct save_status read_save_status(const struct target *target)
{
    struct save_status status = {SAVE_NOTHING};

    (void)!pread(target->save_status, &status, sizeof(status), 0);
    status.error[sizeof(status.error) - 1] = '\0';
    return status;
}

/* Once the save is over, the runner has its usual time for the report. */
static int await_save(struct target *target, const struct kill_step *step, struct error *error)
{
    void (*progress)(const struct sandbox *, uint64_t, uint64_t) = step->targets->progress;
    usec_t deadline = step->deadline;
    int result = 0;

    while (result == 0 && !target->is_done) {
        struct save_status status = read_save_status(target);
        usec_t next = deadline_in(PROGRESS_INTERVAL);

        if (status.phase == SAVE_UNDER_WAY) {
            deadline = deadline_in(SUPERVISOR_GRACE);
            if (progress)
                progress(target->sandbox, status.done, status.total);
            /* A stopped runner would save for ever. */
            pidfd_send_signal(target->pidfd, SIGCONT, NULL, 0);
        }
        result = await_end(target, &(struct kill_step){.deadline = MIN(next, deadline)}, error);
        if (now() >= deadline && read_save_status(target).phase != SAVE_UNDER_WAY)
            break;
    }
    if (progress)
        progress(NULL, 0, 0);
    return result;
}

static int give_up(struct target *target, const struct kill_step *step, struct error *error)
{
    (void)step;
    return fail(error, "its runner, process %d, has not ended even after KILL",
                target->sandbox->pid);
}

/* Raises RLIMIT_NOFILE. Returns the lowest descriptor number that must not stay open. */
static int raise_fd_limit(void)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_cur < limit.rlim_max &&
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    return (int)limit.rlim_cur - RESERVED_DESCRIPTORS;
}

static int apply(const struct state *state, struct target *target, const struct kill_step *step,
                 struct error *error)
{
    if (target->pidfd < 0)
        target->pidfd = sandbox_open(state, target->sandbox, error);
    return target->pidfd < 0 ? -1 : step->act(target, step, error);
}

static void complain_of(struct targets *targets, const struct sandbox *sandbox, struct error *error)
{
    error_context(error, "%s", sandbox_title(sandbox));
    targets->complain(error);
    targets->failed = true;
}

static void apply_to_all(struct targets *targets, struct kill_step step)
{
    int fd_limit = raise_fd_limit();
    struct error error;

    for (size_t i = 0; i < targets->count; i++) {
        struct target *target = &targets->items[i];

        if (!target->is_done && apply(targets->state, target, &step, &error) < 0) {
            target->is_done = true;
            if (error.number != ESRCH)
                complain_of(targets, target->sandbox, &error);
        }
        /* Targets beyond the limit are found again through their locks at each step. */
        if (target->is_done || target->pidfd >= fd_limit)
            close_fd(&target->pidfd);
    }
}

void targets_signal(struct targets *targets, int signal)
{
    apply_to_all(targets,
                 (struct kill_step){signal ? send_request : send_plain, .request = {signal}});
}

static void signal_and_wait(struct targets *targets, struct kill_step send, struct kill_step wait,
                            usec_t time_limit)
{
    apply_to_all(targets, send);
    wait.deadline = deadline_in(time_limit);
    apply_to_all(targets, wait);
}

/* Opens the files now, since they go when a sandbox ends. Leaves half the limit for pidfds. */
static void open_save_statuses(struct targets *targets)
{
    int fd_limit = raise_fd_limit() / 2;

    for (struct target *target = targets->items; target < targets->items + targets->count;
         target++) {
        target->save_status =
            openat(targets->state->fd, sandbox_file(target->sandbox->id, LOCK_SUFFIX).text,
                   O_RDONLY | STATE_OPEN_FLAGS);
        if (target->save_status >= fd_limit || read_save_status(target).phase == SAVE_NOTHING)
            close_fd(&target->save_status);
    }
}

static void check_saves(struct targets *targets)
{
    struct error error;

    for (struct target *target = targets->items; target < targets->items + targets->count;
         target++) {
        const struct sandbox *sandbox = target->sandbox;
        struct save_status status = read_save_status(target);

        if (status.phase == SAVE_FAILED || sandbox->failed_save)
            fail(&error, "%s", sandbox->failed_save ?: status.error);
        else if (status.phase == SAVE_LATER || status.phase == SAVE_UNDER_WAY)
            fail(&error,
                 "its runner ended before it had saved the changes; try sbx-diff --sandbox %s",
                 sandbox->id);
        else
            continue;
        complain_of(targets, sandbox, &error);
    }
}

void targets_end(struct targets *targets, usec_t grace)
{
    const struct kill_step wait = {.act = await_end};

    open_save_statuses(targets);
    if (grace)
        signal_and_wait(targets, (struct kill_step){send_request, .request = {SIGTERM, true}}, wait,
                        grace);
    signal_and_wait(targets, (struct kill_step){send_request, .request = {SIGKILL, true}},
                    (struct kill_step){await_save, .targets = targets}, SUPERVISOR_GRACE);
    signal_and_wait(targets, (struct kill_step){send_plain, .request = {SIGKILL}}, wait,
                    KERNEL_GRACE);
    apply_to_all(targets, (struct kill_step){.act = give_up});
    check_saves(targets);
}

void targets_forget(struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++) {
        const char *id = targets->items[i].sandbox->id;

        if (lock_holder(targets->state, sandbox_file(id, LOCK_SUFFIX).text) < 0)
            kept_remove(targets->state, id);
    }
}

void targets_visit(struct targets *targets,
                   int (*visit)(const struct sandbox *sandbox, struct error *error))
{
    struct error error;

    for (size_t i = 0; i < targets->count; i++)
        if (visit(targets->items[i].sandbox, &error) < 0)
            complain_of(targets, targets->items[i].sandbox, &error);
}
