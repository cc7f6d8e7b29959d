#include "engine/vm/session.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/signals.h"
#include "engine/vm/conversation.h"
#include "engine/vm/instance.h"

/* How long the output of a program that was told to end may wait for its reader. */
#define LAST_OUTPUT_GRACE (500 * MILLISECOND)

/* How long a run that has ended waits for a socket's peer that reads nothing. Without us the
 * program would have left its last bytes to the kernel. */
#define STALLED_SOCKET_GRACE (10 * SECOND)

enum { EVENT_ORDERS = INSTANCE_EVENTS, EVENT_LINK, EVENT_RESIZE, EVENT_CHANNELS };
enum { MOST_EARLY_ORDERS = 64 };

struct session {
    const struct session_plan *plan;
    struct service *service;
    struct instance instance;
    struct conversation conversation;
    int resizes; /* a signalfd for SIGWINCH */

    struct order early[MOST_EARLY_ORDERS]; /* that came before the program ran */
    size_t early_count;
    int32_t orders_passed;
    int32_t last_to_end; /* the number of the last of them that asked the program to end, or 0 */
    int signal_to_end;   /* and its signal */

    int result;
    usec_t give_up_at; /* on the output that is left */
    int cut_by;        /* the signal that came while it waited, or 0 */
};

static int start_machine(struct session *session, bool restore, struct error *error)
{
    const struct session_plan *plan = session->plan;
    AUTO_CLOSE int memory = restore ? open(JAIL_TEMPLATE, O_RDONLY | O_CLOEXEC) : -1;
    AUTO_CLOSE int state = restore ? open(JAIL_TEMPLATE, O_RDONLY | O_CLOEXEC) : -1;

    session->conversation.phase = PHASE_BOOTING;
    session->instance.mode = restore ? START_RESTORED : START_COLD;
    if (restore && (!entry_matches(&plan->template.entry, memory) ||
                    lseek(state, (off_t)plan->parts.machine.memory, SEEK_SET) < 0))
        return fail(error, "the template has changed");
    if (instance_start(&session->instance, &plan->parts, session->service, session->instance.mode,
                       memory, state, error) < 0)
        return -1;
    if (restore)
        link_send(&session->instance.link, FRAME_WAKE, 0, NULL, 0);
    return 0;
}

static int brief(struct session *session, struct error *error)
{
    session->conversation.phase = PHASE_STARTING;
    return briefing_send(&session->plan->briefing, session->service, &session->instance.link,
                         &session->conversation.start, error);
}

static int signal_of(struct order order)
{
    return order.type == ORDER_FOREGROUND ? 0 : order.value;
}

static void pass_on(struct session *session, struct order order)
{
    session->orders_passed++;
    if (signal_asks_to_end(signal_of(order))) {
        session->last_to_end = session->orders_passed;
        session->signal_to_end = signal_of(order);
    }
    link_send(&session->instance.link, FRAME_ORDER, 0, &order, sizeof(order));
}

static int note_start(struct session *session, struct error *error)
{
    struct conversation *conversation = &session->conversation;

    session->instance.deadline = NEVER;
    if (briefing_join_streams(&conversation->start, session->service, &conversation->channels,
                              error) < 0)
        return -1;
    service_start(session->service);
    for (size_t i = 0; i < session->early_count; i++)
        pass_on(session, session->early[i]);
    return 0;
}

/* Whether the signal would end a program that had only just been started. */
static bool is_fatal(const struct session *session, int signal)
{
    return signal == SIGKILL ||
           (signal_asks_to_end(signal) && !(session->plan->briefing.ignored >> (signal - 1) & 1) &&
            !sigismember(&session->service->plan->inherited.blocked, signal));
}

static void hurry(struct session *session)
{
    usec_t soon = deadline_in(LAST_OUTPUT_GRACE);

    session->give_up_at = MIN(session->give_up_at, soon);
}

/* Without us the program would still be waiting to write, and the signal would end it. */
static void cut_output(struct session *session, int signal)
{
    if (!is_fatal(session, signal))
        return;
    session->cut_by = signal;
    hurry(session);
}

static void note_end(struct session *session, int result)
{
    session->conversation.phase = PHASE_ENDED;
    session->result = result;
}

static void note_exit(struct session *session, const struct end *end)
{
    note_end(session, end->wait_status);
    if (session->last_to_end > end->orders_obeyed)
        cut_output(session, session->signal_to_end);
    else if (session->last_to_end && WIFSIGNALED(end->wait_status))
        hurry(session);
}

static int hear_guest(struct session *session, struct error *error)
{
    struct link *link = &session->instance.link;
    struct frame frame;

    /* The monitor's end, which follows, tells why. */
    if (!link_read(link))
        close_fd(&link->fd);
    for (int found; (found = link_next(link, &frame));) {
        int news = found < 0 ? conversation_refuse(error)
                             : conversation_take(&session->conversation, &frame, error);

        if (news < 0 || (news == NEWS_READY && brief(session, error) < 0) ||
            (news == NEWS_STARTED && note_start(session, error) < 0))
            return -1;
        if (news == NEWS_STOPPED)
            service_tell_stop(session->service, session->conversation.stopped_by);
        if (news == NEWS_ENDED)
            note_exit(session, &session->conversation.end);
    }
    return 0;
}

static void obey(struct session *session, struct order order)
{
    enum phase phase = session->conversation.phase;
    int signal = signal_of(order);

    if (phase == PHASE_RUNNING) {
        pass_on(session, order);
    } else if (phase == PHASE_ENDED) {
        cut_output(session, signal);
    } else if (is_fatal(session, signal) && (phase != PHASE_STARTING || signal == SIGKILL)) {
        note_end(session, W_EXITCODE(0, signal));
    } else if (session->early_count < MOST_EARLY_ORDERS) {
        session->early[session->early_count++] = order;
    }
}

static void copy_size(struct session *session)
{
    struct signalfd_siginfo signal;
    struct winsize size;

    if (read(session->resizes, &signal, sizeof(signal)) > 0 &&
        ioctl(session->service->stdio.terminal, TIOCGWINSZ, &size) == 0)
        link_send(&session->instance.link, FRAME_RESIZE, 0, &size, sizeof(size));
}

/* The machine has failed. Returns -1 unless the run can go on, or has its result. */
static int recover(struct session *session, struct error *error)
{
    struct instance *instance = &session->instance;
    struct conversation *conversation = &session->conversation;

    if (instance_out_of_memory(instance) && conversation->phase >= PHASE_STARTING) {
        /* What the guest sent before is still worth having. One that lives could send for ever. */
        instance_kill(instance);
        for (struct pollfd more = {instance->link.fd, POLLIN, 0}; poll(&more, 1, 0) > 0;
             more.fd = instance->link.fd)
            if (hear_guest(session, error) < 0)
                return -1;
        instance_end(instance);
        channels_abandon(&conversation->channels);
        note_end(session, RESULT_OUT_OF_MEMORY);
        hurry(session);
        return 0;
    }
    /* What stops a cold boot too, such as a limit of the caller's, is no fault of the template. */
    if (instance->mode == START_COLD && conversation->phase == PHASE_BOOTING &&
        session->plan->template.use != TEMPLATE_NONE)
        *session->plan->verdict = TEMPLATE_SOUND;
    if (instance->mode != START_RESTORED || conversation->phase > PHASE_STARTING)
        return -1;
    /* The command may have begun, and must not run twice. */
    *session->plan->verdict =
        conversation->phase == PHASE_STARTING ? TEMPLATE_SUSPECT : TEMPLATE_UNUSABLE;
    if (conversation->phase == PHASE_STARTING)
        return -1;
    instance_end(instance);
    return start_machine(session, false, error);
}

/* When to stop waiting for sockets, if nothing happens until then. */
static usec_t socket_deadline(const struct conversation *conversation)
{
    return conversation->phase == PHASE_ENDED && channels_streams_delivered(&conversation->channels)
               ? deadline_in(STALLED_SOCKET_GRACE)
               : NEVER;
}

static int step(struct session *session, struct error *error)
{
    static struct pollfd events[EVENT_CHANNELS + CHANNEL_EVENTS];
    struct instance *instance = &session->instance;
    struct conversation *conversation = &session->conversation;
    size_t count = channels_watch(&conversation->channels, events + EVENT_CHANNELS);
    usec_t stalled_at = socket_deadline(conversation);
    usec_t deadline = MIN(MIN(instance->deadline, session->give_up_at), stalled_at);
    struct timespec left = time_until(deadline);

    instance_watch(instance, events);
    events[EVENT_ORDERS] = (struct pollfd){session->service->socket, POLLIN, 0};
    events[EVENT_LINK] = link_watch(&instance->link);
    events[EVENT_RESIZE] =
        (struct pollfd){conversation->phase == PHASE_RUNNING ? session->resizes : -1, POLLIN, 0};
    int ready = ppoll(events, EVENT_CHANNELS + count, deadline == NEVER ? NULL : &left, NULL);

    if (ready < 0 && errno != EINTR)
        return fail_errno(error, "cannot wait for the guest");
    if (ready == 0 && deadline == stalled_at)
        channels_reset_sockets(&conversation->channels);
    if (events[EVENT_RESIZE].revents)
        copy_size(session);
    channels_step(&conversation->channels, events + EVENT_CHANNELS, count);
    if ((events[EVENT_LINK].revents & ~POLLOUT) && hear_guest(session, error) < 0)
        return -1;
    /* After the guest: an order may end the run early, and its frames would then be out of turn. */
    if (events[EVENT_ORDERS].revents)
        obey(session, service_hear(session->service));
    if (instance->pid && instance_step(instance, events, error) < 0 && recover(session, error) < 0)
        return -1;
    link_flush(&instance->link);
    return 0;
}

static bool is_over(const struct session *session)
{
    return session->conversation.phase == PHASE_ENDED &&
           (channels_delivered(&session->conversation.channels) || now() >= session->give_up_at);
}

void session_serve(struct service *service)
{
    static struct session session = {.give_up_at = NEVER};
    struct error error;
    sigset_t resize;

    session.plan = service->plan->launch.context;
    session.service = service;
    channels_init(&session.conversation.channels, &session.instance.link);
    sigemptyset(&resize);
    sigaddset(&resize, SIGWINCH);
    session.resizes = signalfd(-1, &resize, SFD_NONBLOCK | SFD_CLOEXEC);

    int result = start_machine(&session, session.plan->template.use != TEMPLATE_NONE, &error);

    if (result < 0)
        result = recover(&session, &error);
    while (result == 0 && !is_over(&session))
        result = step(&session, &error);
    if (result < 0)
        service_fail(service, &error, false);
    if (!service->started)
        service_start(service);
    if (session.cut_by && session.result != RESULT_OUT_OF_MEMORY &&
        !channels_delivered(&session.conversation.channels))
        session.result = W_EXITCODE(0, session.cut_by);
    service_end(service, session.result);
}
