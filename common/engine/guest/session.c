#include "engine/guest/session.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/signals.h"
#include "jail/keeper.h"

/* How long the output of a program that was told to end may wait for its reader. */
#define LAST_OUTPUT_GRACE (500 * MILLISECOND)

/* How long a run that has ended waits for a socket's peer that reads nothing. Without us the
 * program would have left its last bytes to the kernel. */
#define STALLED_SOCKET_GRACE (10 * SECOND)

enum { EVENT_ORDERS = CARRIER_EVENTS, EVENT_LINK, EVENT_TERMINAL, EVENT_DOOR, EVENT_CHANNELS };
enum { MOST_EARLY_ORDERS = 64 };

/* The result of a guest that ran out of memory. Any other is a wait status. */
enum { RESULT_OUT_OF_MEMORY = -1 };

struct session {
    const struct briefing *briefing;
    const struct carrier *carrier;
    struct service *service;
    struct conversation conversation;
    int terminal_signals; /* a signalfd */

    struct order early[MOST_EARLY_ORDERS]; /* that came before the program ran */
    size_t early_count;
    int32_t orders_passed;
    int32_t last_to_end; /* the number of the last of them that asked the program to end, or 0 */
    int signal_to_end;   /* and its signal */

    int result;
    usec_t give_up_at; /* on the output that is left */
    int cut_by;        /* the signal that came while it waited, or 0 */
    bool is_orphaned;  /* a keeper has lost its half in the guest */
};

static int brief(struct session *session, struct error *error)
{
    session->conversation.phase = PHASE_STARTING;
    return briefing_send(session->briefing, session->service, session->carrier->link,
                         &session->conversation.start, error);
}

static int signal_of(struct order order)
{
    return order.type == ORDER_FOREGROUND || order.type == ORDER_PAUSE ? 0 : order.value;
}

static void pass_on(struct session *session, struct order order)
{
    session->orders_passed++;
    if (signal_asks_to_end(signal_of(order))) {
        session->last_to_end = session->orders_passed;
        session->signal_to_end = signal_of(order);
    }
    link_send(session->carrier->link, FRAME_ORDER, 0, &order, sizeof(order));
}

static int note_start(struct session *session, struct error *error)
{
    struct conversation *conversation = &session->conversation;

    if (briefing_join_streams(session->briefing, &conversation->start, session->service,
                              &conversation->channels, error) < 0)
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
           (signal_asks_to_end(signal) && !(session->briefing->ignored >> (signal - 1) & 1) &&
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
    session->service->use = (struct consumption){end->cpu, end->peak_memory};
    if (session->last_to_end > end->orders_obeyed)
        cut_output(session, session->signal_to_end);
    else if (session->last_to_end && WIFSIGNALED(end->wait_status))
        hurry(session);
}

static int hear_guest(struct session *session, struct error *error)
{
    struct link *link = session->carrier->link;
    struct frame frame;

    /* The carrier's end, which follows, tells why. */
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

static const struct briefing *sandbox_briefing;

static void keep(struct service *service, int link)
{
    session_keep(service, sandbox_briefing, link);
}

static void start_errand(struct session *session, int socket)
{
    struct conversation *conversation = &session->conversation;
    bool is_running = conversation->phase == PHASE_RUNNING;
    AUTO_CLOSE int link = is_running ? conversation_open_errand(conversation) : -1;
    struct error error;

    sandbox_briefing = session->briefing;
    if (link >= 0) {
        keeper_start(session->service, socket, session->briefing->view->start, link, keep);
        return;
    }
    fail(&error, is_running ? "the guest has no channel to spare" : "the sandbox is ending");
    keeper_refuse(socket, &error);
}

static void obey(struct session *session)
{
    enum phase phase = session->conversation.phase;
    int errand;
    struct order order = service_hear(session->service, &errand);
    int signal = signal_of(order);

    if (order.type == ORDER_ERRAND) {
        start_errand(session, errand);
    } else if (order.type == ORDER_PAUSE && session->carrier->halt) {
        session->carrier->halt(order.value);
    } else if (phase == PHASE_RUNNING) {
        pass_on(session, order);
    } else if (phase == PHASE_ENDED) {
        cut_output(session, signal);
    } else if (is_fatal(session, signal) && (phase != PHASE_STARTING || signal == SIGKILL)) {
        note_end(session, W_EXITCODE(0, signal));
    } else if (session->early_count < MOST_EARLY_ORDERS) {
        session->early[session->early_count++] = order;
    }
}

/* A guest with a terminal of its own needs only the size. One that shares ours is in another
 * session, where no signal from it arrives. */
static void hear_terminal(struct session *session)
{
    struct link *link = session->carrier->link;
    struct signalfd_siginfo signal;
    struct winsize size;

    if (read(session->terminal_signals, &signal, sizeof(signal)) <= 0)
        return;
    if (session->briefing->shares_terminal && signal.ssi_code == SI_KERNEL)
        link_send_number(link, FRAME_TERMINAL_SIGNAL, 0, (int32_t)signal.ssi_signo);
    else if (!session->briefing->shares_terminal &&
             ioctl(session->service->stdio.terminal, TIOCGWINSZ, &size) == 0)
        link_send(link, FRAME_RESIZE, 0, &size, sizeof(size));
}

static void open_door(struct session *session)
{
    uint16_t port = service_hear_knock(session->service);

    if (port)
        service_answer_knock(session->service, conversation_knock(&session->conversation, port));
}

/* The carrier has failed. Returns -1 unless the run can go on, or has its result. */
static int recover(struct session *session, struct error *error)
{
    struct conversation *conversation = &session->conversation;
    struct link *link = session->carrier->link;
    enum recovery recovery = session->carrier->recover(conversation->phase, error);

    if (recovery == RECOVERY_RESTARTED)
        conversation->phase = PHASE_BOOTING;
    if (recovery == RECOVERY_HUNG_UP)
        channels_abandon(&conversation->channels);
    if (recovery == RECOVERY_HUNG_UP && conversation->phase != PHASE_ENDED) {
        note_end(session, W_EXITCODE(0, SIGKILL));
        session->is_orphaned = true;
    }
    if (recovery != RECOVERY_OUT_OF_MEMORY)
        return recovery == RECOVERY_NONE ? -1 : 0;
    /* What the guest sent before is still worth having. */
    for (struct pollfd more = {link->fd, POLLIN, 0}; poll(&more, 1, 0) > 0; more.fd = link->fd)
        if (hear_guest(session, error) < 0)
            return -1;
    close_fd(&link->fd);
    channels_abandon(&conversation->channels);
    note_end(session, RESULT_OUT_OF_MEMORY);
    hurry(session);
    return 0;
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
    const struct carrier *carrier = session->carrier;
    struct conversation *conversation = &session->conversation;
    usec_t recall_at = channels_recall_loans(&conversation->channels);
    size_t count = channels_watch(&conversation->channels, events + EVENT_CHANNELS);
    usec_t stalled_at = socket_deadline(conversation);
    usec_t hung_at = carrier->watch(events, conversation->phase);
    usec_t deadline = MIN(MIN(hung_at, session->give_up_at), MIN(stalled_at, recall_at));
    struct timespec left = time_until(deadline);

    events[EVENT_ORDERS] = (struct pollfd){session->service->socket, POLLIN, 0};
    events[EVENT_LINK] = link_watch(carrier->link);
    events[EVENT_TERMINAL] = (struct pollfd){
        conversation->phase == PHASE_RUNNING ? session->terminal_signals : -1, POLLIN, 0};
    bool has_room = conversation->phase == PHASE_RUNNING && session->service->door >= 0 &&
                    conversation_free_channel(conversation);

    events[EVENT_DOOR] = (struct pollfd){has_room ? session->service->door : -1, POLLIN, 0};
    int ready = ppoll(events, EVENT_CHANNELS + count, deadline == NEVER ? NULL : &left, NULL);

    if (ready < 0 && errno != EINTR)
        return fail_errno(error, "cannot wait for the guest");
    if (ready == 0 && deadline == stalled_at)
        channels_reset_sockets(&conversation->channels);
    if (events[EVENT_TERMINAL].revents)
        hear_terminal(session);
    channels_step(&conversation->channels, events + EVENT_CHANNELS, count);
    if (events[EVENT_DOOR].revents)
        open_door(session);
    if ((events[EVENT_LINK].revents & ~POLLOUT) && hear_guest(session, error) < 0)
        return -1;
    /* After the guest: an order may end the run early, and its frames would then be out of turn. */
    if (events[EVENT_ORDERS].revents)
        obey(session);
    if (carrier->step(events, error) < 0 && recover(session, error) < 0)
        return -1;
    link_flush(carrier->link);
    return 0;
}

static bool is_over(const struct session *session)
{
    return session->conversation.phase == PHASE_ENDED &&
           (channels_delivered(&session->conversation.channels) || now() >= session->give_up_at);
}

static int watch_terminal(const struct briefing *briefing)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGWINCH);
    if (briefing->shares_terminal) {
        sigaddset(&signals, SIGINT);
        sigaddset(&signals, SIGQUIT);
        sigaddset(&signals, SIGTSTP);
    }
    return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

void session_serve(struct service *service, const struct briefing *briefing,
                   const struct carrier *carrier)
{
    /* A keeper starts with a copy of init's. */
    static struct session own, keepers;
    struct session *session = service->is_keeper ? &keepers : &own;
    struct error error;

    session->give_up_at = NEVER;
    session->briefing = briefing;
    session->carrier = carrier;
    session->service = service;
    session->conversation.dial = carrier->dial;
    session->terminal_signals = watch_terminal(briefing);
    channels_init(&session->conversation.channels, carrier->link);

    int result = carrier->start(service, &error);

    if (result < 0)
        result = recover(session, &error);
    else if (service->is_keeper)
        result = brief(session, &error);
    while (result == 0 && !is_over(session))
        result = step(session, &error);
    if (result < 0)
        service_fail(service, &error, false);
    if (!service->started)
        service_start(service);
    if (session->cut_by && session->result != RESULT_OUT_OF_MEMORY &&
        !channels_delivered(&session->conversation.channels))
        session->result = W_EXITCODE(0, session->cut_by);
    /* As if it had been killed too, so that sbx-exec asks what has become of the sandbox. */
    if (!session->is_orphaned)
        service_end(service, session->result);
}

struct ending session_conclude(int result, struct error *error)
{
    (void)error;
    if (result == RESULT_OUT_OF_MEMORY)
        return (struct ending){VERDICT_MEMORY, .signal = SIGKILL};
    return ending_of_status(result);
}
