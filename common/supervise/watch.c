/* The event loop. */
#include <errno.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "base/file.h"
#include "cli/message.h"
#include "core/jail/remedy.h"
#include "net/listeners.h"
#include "supervise/supervisor.h"

enum {
    EVENT_SIGNALS,
    EVENT_INIT,
    EVENT_MEMORY,
    EVENT_NOTES,
    EVENT_GATEWAY,
    EVENT_FRONT,
    EVENT_CONTROL,
    EVENT_TETHER,
    EVENT_WATCHER,
    EVENT_PLUMBING
};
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
    const struct limit *pids = &supervisor->jail_policy->pids;
    struct enforced *enforced = &supervisor->outcome.enforced;

    supervisor->outcome.started = true;
    supervisor->proc = fds[PACKET_FD_PROC];
    sampler_start(supervisor);
    covers_start(supervisor);
    enforced->walls = packet->walls;
    if (supervisor->plan.launch.serve || supervisor->outer_jail.pids)
        enforced->pids = supervisor->outer_jail.pids;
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

static void note_ready(struct supervisor *supervisor)
{
    limits_start_idling(supervisor);
    detach_finish(&supervisor->detachment, supervisor->id, supervisor->policy->tether);
}

/* The kernel drops those that we have no room for. */
static bool has_descriptors(const struct supervisor *supervisor, const struct packet *packet,
                            const int *fds)
{
    errno = EMFILE;
    if (packet->type == PACKET_STARTED)
        return (supervisor->jail.is_borrowed || fds[PACKET_FD_PROC] >= 0) &&
               (!supervisor->plan.terminal.wanted || fds[PACKET_FD_TERMINAL] >= 0);
    return packet->type != PACKET_HANDLE || fds[0] >= 0;
}

/* Returns false when init has no more to say. */
static bool hear_init(struct supervisor *supervisor)
{
    const bool has_front = supervisor->outer_jail.front.program;
    struct packet packet;
    struct error error;
    int fds[PACKET_FD_COUNT];

    if (!packet_receive(supervisor->jail.socket, &packet, fds) ||
        !has_descriptors(supervisor, &packet, fds)) {
        supervisor->failed = errno != 0;
        if (supervisor->failed)
            fail_errno(&supervisor->outcome.error, "cannot hear from the sandbox's init");
        jail_kill(&supervisor->jail);
        return false;
    }
    switch (packet.type) {
    case PACKET_HANDLE:
        if ((unsigned)packet.value < HANDLE_COUNT && !supervisor->outcome.started)
            supervisor->handles[packet.value] = fds[0];
        if (packet.value != HANDLE_LAYERS || layers_receive(supervisor, &error) == 0)
            return true;
        note_failure(supervisor, &error);
        return false;
    case PACKET_STARTED:
        note_start(supervisor, &packet, fds);
        if (gateway_open(&supervisor->gateway, supervisor->handles, &error) < 0 ||
            (has_front && front_start(supervisor, &error) < 0)) {
            note_failure(supervisor, &error);
            return false;
        }
        if (!has_front)
            note_ready(supervisor);
        return true;
    case PACKET_STOPPED:
        supervisor->stopped_by = packet.value;
        return true;
    case PACKET_ENDED:
        supervisor->ended = true;
        supervisor->use = packet.use;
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

/* Takes only so many, since a limit may be due. Returns as note_receive() does for the last. */
static int hear_notes(struct supervisor *supervisor, int socket)
{
    enum { BATCH = 32 };
    struct note note;
    int result = 1;

    for (int i = 0; i < BATCH && (result = note_receive(socket, &note)) > 0; i++)
        denials_classify(&supervisor->outcome.denials, &note, supervisor->policy,
                         &supervisor->view);
    return result;
}

static int hear_gateway(struct supervisor *supervisor, struct error *error)
{
    struct gateway *gateway = &supervisor->gateway;

    if (!gateway->started)
        return gateway_start(gateway, error);
    return hear_notes(supervisor, gateway->control) < 0 ? gateway_lost(gateway, error) : 0;
}

static int hear_watcher(struct supervisor *supervisor, struct error *error)
{
    int result = watcher_hear(&supervisor->watcher, error);

    supervisor_log_set_aside(supervisor);
    control_tell_set_aside(supervisor);
    return result;
}

static void hear_last_notes(struct supervisor *supervisor)
{
    const usec_t deadline = deadline_in(GATEWAY_GRACE);
    struct pollfd gateway = gateway_dismiss(&supervisor->gateway);

    while (supervisor->notes >= 0 && hear_notes(supervisor, supervisor->notes) > 0)
        continue;
    while (gateway.fd >= 0 && now() < deadline && hear_notes(supervisor, gateway.fd) >= 0) {
        struct timespec left = time_until(deadline);

        ppoll(&gateway, 1, &left, NULL);
    }
}

static bool step(struct supervisor *supervisor)
{
    struct pollfd events[EVENT_COUNT] = {
        [EVENT_SIGNALS] = {supervisor->signals, POLLIN, 0},
        [EVENT_INIT] = {supervisor->jail.socket, POLLIN, 0},
        [EVENT_NOTES] = {supervisor->notes, POLLIN, 0},
        [EVENT_GATEWAY] = gateway_watch(&supervisor->gateway),
        [EVENT_FRONT] = {supervisor->front_news, POLLIN, 0},
        [EVENT_CONTROL] = {supervisor->outcome.started ? supervisor->control.events : -1, POLLIN, 0},
        [EVENT_WATCHER] = {supervisor->watcher.socket, POLLIN, 0},
        [EVENT_TETHER].fd = supervisor->is_untethered ? -1 : supervisor->policy->tether ?: -1,
    };
    usec_t deadline = limits_next_deadline(supervisor);
    struct error error;

    events[EVENT_MEMORY].fd = cgroup_oom_fd(supervisor->cgroup, &events[EVENT_MEMORY].events);
    plumbing_watch(&supervisor->plumbing, events + EVENT_PLUMBING);
    deadline = MIN(MIN(deadline, supervisor->stop_again_at), supervisor->covers.next_look);
    if (await(events, MIN(deadline, supervisor->plumbing.terminal.next_look)) < 0) {
        fail_errno(&error, "cannot wait for the sandbox");
        note_failure(supervisor, &error);
        return false;
    }
    bool input_was_read = events[EVENT_SIGNALS].revents && signals_dispatch(supervisor);

    if (events[EVENT_INIT].revents && !hear_init(supervisor))
        return false;
    if (events[EVENT_NOTES].revents && hear_notes(supervisor, supervisor->notes) < 0)
        close_fd(&supervisor->notes);
    if ((events[EVENT_GATEWAY].revents && hear_gateway(supervisor, &error) < 0) ||
        (events[EVENT_FRONT].revents && front_hear(supervisor, &error) < 0)) {
        note_failure(supervisor, &error);
        return false;
    }
    if (events[EVENT_FRONT].revents)
        note_ready(supervisor);
    if (events[EVENT_WATCHER].revents && hear_watcher(supervisor, &error) < 0) {
        note_failure(supervisor, &error);
        return false;
    }
    if (events[EVENT_CONTROL].revents)
        control_step(supervisor);
    if (events[EVENT_TETHER].revents) {
        supervisor->is_untethered = supervisor->was_dismissed = true;
        sigaddset(&supervisor->requested, SIGKILL);
        supervisor_kill(supervisor);
    }
    if (now() >= supervisor->covers.next_look)
        covers_keep(supervisor);
    pause_keep(supervisor);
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
        [EVENT_NOTES].fd = -1,
        [EVENT_GATEWAY].fd = -1,
        [EVENT_FRONT].fd = -1,
        [EVENT_CONTROL].fd = -1,
        [EVENT_TETHER].fd = -1,
        [EVENT_WATCHER].fd = -1,
    };
    bool exited = supervisor->ended && supervisor->ending.verdict == VERDICT_EXITED;
    /* A server exits when it is told to end, even with its messages unread. */
    bool killed = supervisor->told_to_end && (!exited || supervisor->outer_jail.front.program);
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
    covers_stop(supervisor);
    layers_begin_saving(supervisor);
    pause_end(supervisor);
    supervisor->outcome.wall = now() - supervisor->began;
    int init_status = jail_reap(&supervisor->jail, &usage);

    limits_settle(supervisor, &usage);
    close_fd(&supervisor->proc);
    conclude(supervisor, init_status, drain(supervisor));
    hear_last_notes(supervisor);
}
