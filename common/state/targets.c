#include "state/targets.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/resource.h>

#include "base/file.h"
#include "cgroup/members.h"
#include "state/kept.h"
#include "state/lock.h"
#include "state/request.h"

/* How long a supervisor has to write its report, and then the kernel to end it. */
#define SUPERVISOR_GRACE (3 * SECOND)
#define KERNEL_GRACE (30 * SECOND)

enum { SPARE_DESCRIPTORS = 8 };

struct target {
    const struct sandbox *sandbox;
    int pidfd;
    bool settled; /* it has ended, or has been complained of */
};

/* One thing done to a target whose pidfd is open. */
struct step {
    int (*act)(struct target *target, const struct step *step, struct error *error);
    struct request request;
    usec_t deadline;
};

void targets_add(struct targets *targets, const struct sandbox *sandbox)
{
    for (size_t i = 0; i < targets->count; i++)
        if (targets->items[i].sandbox == sandbox)
            return;
    targets->items = array_grow(targets->items, targets->count, sizeof(*targets->items));
    targets->items[targets->count++] = (struct target){.sandbox = sandbox, .pidfd = -1};
}

void targets_free(struct targets *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        close_fd(&targets->items[i].pidfd);
    free(take_pointer(&targets->items));
    targets->count = 0;
}

static int send_plain(struct target *target, const struct step *step, struct error *error)
{
    if (pidfd_send_signal(target->pidfd, step->request.signal, NULL, 0) < 0)
        return fail_errno(error, "cannot signal its runner");
    return 0;
}

/* Like a stopped supervisor, a paused container has to go on before it can end. */
static int signal_container(struct target *target, const struct step *step, struct error *error)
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

static int send_request(struct target *target, const struct step *step, struct error *error)
{
    struct request request = step->request;

    if (target->sandbox->mark)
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

static int await_end(struct target *target, const struct step *step, struct error *error)
{
    struct pollfd ended = {.fd = target->pidfd, .events = POLLIN};
    int ready;

    do {
        struct timespec left = time_until(step->deadline);

        ready = ppoll(&ended, 1, step->deadline == NEVER ? NULL : &left, NULL);
    } while (ready < 0 && errno == EINTR);
    target->settled = ready > 0;
    return ready < 0 ? fail_errno(error, "cannot wait for its runner") : 0;
}

static int give_up(struct target *target, const struct step *step, struct error *error)
{
    (void)step;
    return fail(error, "its runner, process %d, has not ended even after KILL",
                target->sandbox->pid);
}

/* Raises the limit on descriptors, and returns the lowest that is not to be kept open. */
static int descriptor_ceiling(void)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_cur < limit.rlim_max &&
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    return (int)limit.rlim_cur - SPARE_DESCRIPTORS;
}

static int apply(const struct state *state, struct target *target, const struct step *step,
                 struct error *error)
{
    if (target->pidfd < 0)
        target->pidfd = sandbox_open(state, target->sandbox, error);
    return target->pidfd < 0 ? -1 : step->act(target, step, error);
}

static void apply_to_all(struct targets *targets, struct step step)
{
    int ceiling = descriptor_ceiling();
    struct error error;

    for (size_t i = 0; i < targets->count; i++) {
        struct target *target = &targets->items[i];

        if (!target->settled && apply(targets->state, target, &step, &error) < 0) {
            target->settled = true;
            if (error.number != ESRCH) {
                error_context(&error, "%s", sandbox_title(target->sandbox));
                targets->complain(&error);
                targets->failed = true;
            }
        }
        /* Targets beyond the limit are found again through their locks at each step. */
        if (target->settled || target->pidfd >= ceiling)
            close_fd(&target->pidfd);
    }
}

void targets_signal(struct targets *targets, int signal)
{
    apply_to_all(targets, (struct step){signal ? send_request : send_plain, .request = {signal}});
}

static void signal_and_wait(struct targets *targets, struct step send, usec_t patience)
{
    apply_to_all(targets, send);
    apply_to_all(targets, (struct step){await_end, .deadline = deadline_in(patience)});
}

void targets_end(struct targets *targets, usec_t grace)
{
    if (grace)
        signal_and_wait(targets, (struct step){send_request, .request = {SIGTERM, true}}, grace);
    signal_and_wait(targets, (struct step){send_request, .request = {SIGKILL, true}},
                    SUPERVISOR_GRACE);
    signal_and_wait(targets, (struct step){send_plain, .request = {SIGKILL}}, KERNEL_GRACE);
    apply_to_all(targets, (struct step){.act = give_up});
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

    for (size_t i = 0; i < targets->count; i++) {
        if (visit(targets->items[i].sandbox, &error) == 0)
            continue;
        error_context(&error, "%s", sandbox_title(targets->items[i].sandbox));
        targets->complain(&error);
        targets->failed = true;
    }
}
