#include "supervise/jobserver.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/jobs.h"
#include "base/turn.h"
#include "engine/descriptors.h"
#include "supervise/makeflags.h"

/* How long an offer stands. The pause before the next one doubles while none is taken. */
#define OFFER_TIME (10 * MILLISECOND)
#define LONGEST_PAUSE (160 * MILLISECOND)

/* A shell script may use the descriptors up to 9 for itself. */
enum { LOWEST_NUMBER = 10 };

struct token_relay {
    int from_make, to_make; /* the first is non-blocking */
    int offers, returns;    /* our ends of the program's pipes */
    int offers_reader;      /* to take an offer back */
    int signals;            /* SIGIO when the program reads, and SIGTERM to end */

    /* The tokens that we have from make, which may give their values a meaning. The program has all
     * of them but the one that is on offer. */
    char tokens[PIPE_BUF];
    size_t count;
    bool is_offering;
    usec_t due;   /* when to take the offer back, or else the earliest time for the next */
    usec_t pause; /* after the last offer */
};

static void close_relay(struct token_relay *relay)
{
    close_fd(&relay->from_make);
    close_fd(&relay->to_make);
    close_fd(&relay->offers);
    close_fd(&relay->returns);
    close_fd(&relay->offers_reader);
    close_fd(&relay->signals);
}

static void give_back(struct token_relay *relay, size_t count)
{
    relay->count -= count;
    write_all(relay->to_make, relay->tokens + relay->count, count);
}

static size_t count_lent(const struct token_relay *relay)
{
    return relay->count - relay->is_offering;
}

/* Offers the last of `tokens`. */
static void offer(struct token_relay *relay)
{
    relay->is_offering = write(relay->offers, "+", 1) == 1;
    relay->due = deadline_in(OFFER_TIME);
    if (!relay->is_offering)
        give_back(relay, 1);
}

static void end_offer(struct token_relay *relay, bool was_taken)
{
    turn_ask(relay->offers_reader, false);
    turn_release(relay->offers_reader);
    relay->is_offering = false;
    relay->pause = was_taken ? 0 : MIN(MAX(2 * relay->pause, OFFER_TIME), LONGEST_PAUSE);
    relay->due = deadline_in(relay->pause);
    if (!was_taken)
        give_back(relay, 1);
}

/* An engine that has shown the offer to its guest holds the turn on the pipe; see input.h. */
static void check_offer(struct token_relay *relay)
{
    char unread[PIPE_BUF];
    int waiting = 0;

    if (ioctl(relay->offers, FIONREAD, &waiting) == 0 && !waiting) {
        end_offer(relay, true);
    } else if (now() >= relay->due && turn_take(relay->offers_reader)) {
        end_offer(relay, read(relay->offers_reader, unread, sizeof(unread)) <= 0);
    } else if (now() >= relay->due) {
        turn_ask(relay->offers_reader, true);
        relay->due = deadline_in(OFFER_TIME);
    }
}

/* Reads no more than was lent. The program has just ended a job, and so gets the first offer.
 * Returns false if it can return no more. */
static bool take_returns(struct token_relay *relay)
{
    char returned[sizeof(relay->tokens)];
    ssize_t got = read(relay->returns, returned, count_lent(relay));

    if (got <= 0)
        return got < 0 && errno == EAGAIN;
    give_back(relay, (size_t)got - !relay->is_offering);
    if (!relay->is_offering)
        offer(relay);
    return true;
}

/* Returns false if make has gone. */
static bool take_token(struct token_relay *relay)
{
    ssize_t got = read(relay->from_make, &relay->tokens[relay->count], 1);

    if (got <= 0)
        return got < 0 && errno == EAGAIN;
    relay->count++;
    offer(relay);
    return true;
}

/* Returns false when the relay is to end. */
static bool step(struct token_relay *relay)
{
    const bool has_deadline = relay->is_offering || now() < relay->due;
    struct pollfd events[] = {
        {relay->signals, POLLIN, 0},
        {count_lent(relay) ? relay->returns : -1, POLLIN, 0},
        {has_deadline || relay->count == sizeof(relay->tokens) ? -1 : relay->from_make, POLLIN, 0},
    };
    const struct timespec left = time_until(relay->due);
    struct signalfd_siginfo signal;

    if (ppoll(events, COUNT(events), has_deadline ? &left : NULL, NULL) < 0)
        return errno == EINTR;
    if (read(relay->signals, &signal, sizeof(signal)) > 0 && signal.ssi_signo == SIGTERM)
        return false;
    if (relay->is_offering)
        check_offer(relay);
    if (events[1].revents)
        return take_returns(relay);
    return !events[2].revents || take_token(relay);
}

static _Noreturn void run_relay(struct token_relay *relay, pid_t runner)
{
    const int kept[] = {relay->from_make, relay->to_make,       relay->offers,
                        relay->returns,   relay->offers_reader, relay->signals};

    prctl(PR_SET_NAME, HELPER_TITLE);
    /* Out of reach of a KILL to the runner's process group. */
    setsid();
    jobs_follow_parent(runner, SIGTERM);
    close_all_but(0, kept, COUNT(kept));
    fcntl(relay->offers, F_SETOWN, getpid());
    while (step(relay))
        continue;
    give_back(relay, relay->count);
    _exit(EXIT_SUCCESS);
}

static bool are_one_pipe(int reader, int writer)
{
    struct stat one, other;

    return fstat(reader, &one) == 0 && fstat(writer, &other) == 0 && S_ISFIFO(one.st_mode) &&
           one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

static bool open_fifo(struct token_relay *relay, const char *path)
{
    AUTO_CLOSE int file = open(path, O_PATH | O_CLOEXEC);
    AUTO_FREE char *link = fd_path(file, NULL);

    if (!are_one_pipe(file, file))
        return false;
    relay->from_make = open(link, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    relay->to_make = fcntl(relay->from_make, F_DUPFD_CLOEXEC, FIRST_EXTRA);
    return relay->to_make >= 0;
}

/* For a recipe that it does not take for a client, make closes the pipe but leaves its numbers in
 * MAKEFLAGS. They may then belong to other files. */
static bool open_pair(struct token_relay *relay, const char *numbers)
{
    char *end;
    const int reader = (int)strtol(numbers, &end, 10);
    const int writer = *end == ',' ? (int)strtol(end + 1, &end, 10) : -1;

    if (*end || !descriptor_is_inherited(reader) || !descriptor_is_inherited(writer) ||
        !are_one_pipe(reader, writer) || (fcntl(reader, F_GETFL) & O_ACCMODE) == O_WRONLY ||
        (fcntl(writer, F_GETFL) & O_ACCMODE) == O_RDONLY)
        return false;
    /* O_NONBLOCK is not ours to set on the caller's descriptor, so open the pipe again. After su
     * that fails, but make sets the flag itself since version 4.3. */
    relay->from_make = open_read_end(reader);
    if (relay->from_make < 0 && (fcntl(reader, F_GETFL) & O_NONBLOCK))
        relay->from_make = fcntl(reader, F_DUPFD_CLOEXEC, FIRST_EXTRA);
    relay->to_make = fcntl(writer, F_DUPFD_CLOEXEC, FIRST_EXTRA);
    return relay->from_make >= 0 && relay->to_make >= 0;
}

/* Returns the number that the program will have `fd` at. */
static int add_stream(struct jail_plan *plan, int fd)
{
    struct launch *launch = &plan->launch;
    int number = LOWEST_NUMBER;

    while (descriptor_is_passed(launch, number))
        number++;
    plan->streams[launch_stream_count(launch)] = (struct jail_stream){STREAM_REPLACE, fd, NULL};
    launch->extra[launch->extra_count++] = (struct extra_stream){fd, number};
    return number;
}

/* Returns what names the program's pipes in MAKEFLAGS, or NULL with errno. */
static char *start_relay(struct token_relay *relay, pid_t *child, struct jail_plan *plan)
{
    AUTO_CLOSE int offers = -1, returns = -1;
    const pid_t runner = getpid();
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGIO);
    sigaddset(&signals, SIGTERM);
    if (open_pipe(&offers, &relay->offers) < 0 || open_pipe(&relay->returns, &returns) < 0 ||
        (relay->offers_reader = open_read_end(offers)) < 0 ||
        (relay->signals = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC)) < 0 ||
        fcntl(relay->offers, F_SETFL, O_NONBLOCK | O_ASYNC) < 0 ||
        fcntl(relay->returns, F_SETFL, O_NONBLOCK) < 0 || (*child = fork()) < 0)
        return NULL;
    if (*child == 0)
        run_relay(relay, runner);
    const int reader = add_stream(plan, take_fd(&offers));

    return xasprintf("%d,%d", reader, add_stream(plan, take_fd(&returns)));
}

static void set_variable(struct strings *environment, const char *name, const char *value)
{
    AUTO_FREE char *entry = xasprintf("%s=%s", name, value);

    strings_set(environment, entry);
}

static void inherit_variables(struct strings *environment, const char *callers_flags)
{
    AUTO_FREE char *harmless = makeflags_harmless(callers_flags);
    const char *level = getenv("MAKELEVEL");

    if (*harmless && !strings_lookup(environment, "MAKEFLAGS"))
        set_variable(environment, "MAKEFLAGS", harmless);
    if (level && !level[strspn(level, "0123456789")] && !strings_lookup(environment, "MAKELEVEL"))
        set_variable(environment, "MAKELEVEL", level);
}

int jobserver_start(pid_t *child, struct jail_plan *plan, struct error *error)
{
    struct strings *environment = &plan->launch.environment;
    const char *callers_flags = getenv("MAKEFLAGS");

    if (!callers_flags)
        return 0;
    inherit_variables(environment, callers_flags);
    const char *flags = strings_lookup(environment, "MAKEFLAGS") ?: "";
    AUTO_FREE char *callers = makeflags_jobserver(callers_flags),
                   *named = makeflags_jobserver(flags);

    /* Only the caller's own MAKEFLAGS says what we may open. A policy's does not. */
    if (!callers || !named || !streq(callers, named))
        return 0;
    AUTO(close_relay) struct token_relay relay = {-1, -1, -1, -1, -1, .signals = -1};
    const char *path = after_prefix(callers, "fifo:");
    AUTO_FREE char *numbers = NULL;

    if ((path ? open_fifo(&relay, path) : open_pair(&relay, callers)) &&
        !(numbers = start_relay(&relay, child, plan)))
        return fail_errno(error, "cannot relay make's jobserver");
    AUTO_FREE char *changed = makeflags_with_jobserver(flags, numbers);

    set_variable(environment, "MAKEFLAGS", changed);
    return 0;
}

void jobserver_stop(pid_t *child)
{
    if (*child > 0 && kill(*child, SIGTERM) == 0)
        TEMP_FAILURE_RETRY(waitpid(*child, NULL, 0));
    *child = 0;
}
