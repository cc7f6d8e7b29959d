/* The event loop. */
#include <errno.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "base/file.h"
#include "cli/message.h"
#include "jail/remedy.h"
#include "supervise/supervisor.h"

enum { EVENT_SIGNALS, EVENT_INIT, EVENT_MEMORY, EVENT_PLUMBING };
enum { EVENT_COUNT = EVENT_PLUMBING + PLUMBING_EVENTS };

/* Leaves out the unused entries, which count against RLIMIT_NOFILE. Returns as ppoll does. */
static int await(struct pollfd events[EVENT_COUNT], usec_t deadline)
{
    struct timespec left = time_until(deadline);
    struct pollfd used[EVENT_COUNT];
    size_t count = 0;

    for (size_t i = 0; i < EVENT_COUNT; i++)
        if (events[i].fd >= 0)
            used[count++] = events[i];
    int ready = ppoll(used, count, deadline == NEVER ? NULL : &left, NULL);

    for (size_t i = 0, next = 0; i < EVENT_COUNT; i++)
        events[i].revents = (short)(events[i].fd >= 0 && ready > 0 ? used[next++].revents : 0);
    return ready < 0 && errno == EINTR ? 0 : ready;
}

static void note_start(struct supervisor *supervisor, const struct packet *packet, const int *fds)
{
    const struct limit *pids = &supervisor->plan.policy->pids;
    struct enforced *enforced = &supervisor->outcome.enforced;

    supervisor->outcome.started = true;
    supervisor->proc = fds[PACKET_FD_PROC];
    enforced->seccomp = true;
    enforced->walls = packet->walls;
    if (supervisor->plan.launch.serve || supervisor->enclosure.pids)
        enforced->pids = supervisor->enclosure.pids;
    else
        enforced->pids = packet->walls.pids ? pids->value : 0;
    if (pids->given && pids->value && !packet->walls.pids)
        say("warning: --pids is not enforced: this run needs a pids cgroup or Linux 6.14 for it");
    if (fds[PACKET_FD_TERMINAL] >= 0)
        terminal_attach(&supervisor->plumbing.terminal, fds[PACKET_FD_TERMINAL],
                        &supervisor->plumbing.budget);
}

static void note_failure(struct supervisor *supervisor, const struct error *error)
{
    supervisor->outcome.error = *error;
    supervisor->failed = true;
    jail_kill(&supervisor->jail);
}

/* Returns false when init has no more to say. */
static bool hear_init(struct supervisor *supervisor)
{
    struct packet packet;
    int fds[PACKET_FD_COUNT];

    if (!packet_receive(supervisor->jail.socket, &packet, fds)) {
        jail_kill(&supervisor->jail);
        return false;
    }
    switch (packet.type) {
    case PACKET_STARTED:
        note_start(supervisor, &packet, fds);
        return true;
    case PACKET_STOPPED:
        supervisor->stopped_by = packet.value;
        return true;
    case PACKET_ENDED:
        supervisor->ended = true;
        supervisor->ending = supervisor->engine->conclude(packet.value, &supervisor->outcome.error);
        if (supervisor->ending.verdict == VERDICT_MEMORY ||
            supervisor->ending.verdict == VERDICT_FUEL)
            limits_note(supervisor, supervisor->ending.verdict);
        return false;
    default:
        if (packet.value)
            remedy_namespaces(&packet.error);
        note_failure(supervisor, &packet.error);
        return false;
    }
}

static bool step(struct supervisor *supervisor)
{
    struct pollfd events[EVENT_COUNT] = {
        [EVENT_SIGNALS] = {supervisor->signals, POLLIN, 0},
        [EVENT_INIT] = {supervisor->jail.socket, POLLIN, 0},
    };
    usec_t deadline = limits_next_deadline(supervisor);
    struct error error;

    events[EVENT_MEMORY].fd = cgroup_oom_fd(supervisor->cgroup, &events[EVENT_MEMORY].events);
    plumbing_watch(&supervisor->plumbing, events + EVENT_PLUMBING);
    if (await(events, MIN(deadline, supervisor->plumbing.terminal.next_look)) < 0) {
        fail_errno(&error, "cannot wait for the sandbox");
        note_failure(supervisor, &error);
        return false;
    }
    bool input_was_read = events[EVENT_SIGNALS].revents && signals_dispatch(supervisor);

    if (events[EVENT_INIT].revents && !hear_init(supervisor))
        return false;
    plumbing_step(&supervisor->plumbing, events + EVENT_PLUMBING, input_was_read);
    limits_check(supervisor, events[EVENT_MEMORY].revents);
    signals_follow_program(supervisor);
    return true;
}

/* Without us the program would still be waiting to write this, so the reader gets as long as
 * the program would have. Returns a signal that cut the wait short, or 0. */
static int drain(struct supervisor *supervisor)
{
    struct pollfd events[EVENT_COUNT] = {
        [EVENT_SIGNALS] = {supervisor->signals, POLLIN, 0},
        [EVENT_INIT].fd = -1,
        [EVENT_MEMORY].fd = -1,
    };
    bool killed = supervisor->told_to_end &&
                  !(supervisor->ended && supervisor->ending.verdict == VERDICT_EXITED);
    bool cut_off = supervisor->limited && supervisor->outcome.ending.verdict != VERDICT_OUTPUT;
    usec_t last_call = killed || cut_off ? deadline_in(DRAIN_GRACE) : supervisor->time_is_up;

    while (plumbing_drain(&supervisor->plumbing, events + EVENT_PLUMBING)) {
        if (now() >= last_call) {
            if (!killed)
                limits_note(supervisor, VERDICT_TIMEOUT);
            break;
        }
        if (await(events, last_call) < 0)
            break;
        int signal = events[EVENT_SIGNALS].revents ? signals_ask_to_end(supervisor) : 0;

        if (signal)
            return signal;
    }
    return 0;
}

static void conclude(struct supervisor *supervisor, int init_status, int drain_signal)
{
    struct outcome *outcome = &supervisor->outcome;
    struct ending ending = {VERDICT_ERROR, 0, 0};

    if (drain_signal)
        ending = (struct ending){VERDICT_SIGNALED, .signal = drain_signal};
    else if (supervisor->ended)
        ending = supervisor->ending;
    else if (!supervisor->failed && WIFSIGNALED(init_status) && WTERMSIG(init_status) == SIGKILL)
        ending = (struct ending){VERDICT_SIGNALED, .signal = SIGKILL};
    else if (!supervisor->failed)
        fail(&outcome->error, "the sandbox's init ended unexpectedly");

    if (ending.verdict == VERDICT_SIGNALED && sigismember(&supervisor->requested, ending.signal))
        ending.verdict = VERDICT_KILLED;
    if (supervisor->limited)
        ending.verdict = outcome->ending.verdict;
    else if (supervisor->plumbing.budget.exceeded)
        ending.verdict = VERDICT_OUTPUT;
    outcome->ending = ending;
}

void supervisor_watch(struct supervisor *supervisor)
{
    struct rusage usage = {0};

    while (step(supervisor))
        continue;
    supervisor->outcome.wall = now() - supervisor->began;
    int init_status = jail_reap(&supervisor->jail, &usage);

    limits_settle(supervisor, &usage);
    close_fd(&supervisor->proc);
    conclude(supervisor, init_status, drain(supervisor));
}
