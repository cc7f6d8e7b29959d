/* What the host makes of a guest that breaks the protocol. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/strings.h"
#include "engine/guest/dial.h"
#include "engine/guest/protocol-state.h"
#include "net/address.h"
#include "tap.h"

static struct link host, guest;
static struct protocol_state protocol_state;
static struct error error;
static int output[2], input[2];

static void reset(enum phase phase)
{
    int ends[2];

    close_range(STDERR_FILENO + 1, ~0U, 0);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) < 0 ||
        pipe2(output, O_NONBLOCK) < 0 || pipe2(input, O_NONBLOCK) < 0)
        abort();
    host.fd = ends[0];
    guest.fd = ends[1];
    host.in.start = host.in.end = host.out.start = host.out.end = 0;
    guest.out.start = guest.out.end = 0;
    protocol_state = (struct protocol_state){.phase = phase, .dial = dial};
    channels_init(&protocol_state.channels, &host);
    channel_send(&protocol_state.channels, 0, input[0], true);
    channel_receive(&protocol_state.channels, 1, output[1], false);
}

/* Has the host take all that the guest has queued. Returns the last news, or -1. */
static int receive(void)
{
    int news = NEWS_NONE;
    struct frame frame;

    do {
        link_flush(&guest);
        link_read(&host);
        for (int found; news >= 0 && (found = link_next(&host, &frame));)
            news = found < 0 ? -1 : protocol_state_take(&protocol_state, &frame, &error);
    } while (news >= 0 && queue_length(&guest.out));
    return news;
}

static int say(enum phase phase, enum frame_type type, unsigned channel, const void *data,
               size_t length)
{
    reset(phase);
    link_send(&guest, type, channel, data, length);
    return receive();
}

static int say_number(enum phase phase, enum frame_type type, unsigned channel, int32_t number)
{
    return say(phase, type, channel, &number, sizeof(number));
}

static int say_exit(enum phase phase, int status)
{
    return say(phase, FRAME_EXIT, 0, &(struct end){.wait_status = status}, sizeof(struct end));
}

static void test_frames(void)
{
    const uint32_t huge[] = {FRAME_DATA | 1 << 16, UINT32_MAX};

    check(say(PHASE_RUNNING, FRAME_DATA, 1, "a", 1) == NEWS_NONE, "data is taken");
    check(say(PHASE_RUNNING, FRAME_TYPE_COUNT, 1, "a", 1) < 0, "an unknown type is not");
    check(say(PHASE_RUNNING, FRAME_DATA, CHANNEL_COUNT, "a", 1) < 0, "nor an unknown channel");
    check(say(PHASE_RUNNING, FRAME_DATA, 2, "a", 1) < 0, "nor a channel that is not open");
    check(say(PHASE_RUNNING, FRAME_DATA, 0, "a", 1) < 0, "nor data for an input");
    check(say(PHASE_RUNNING, FRAME_EXIT, 0, "a", 1) < 0, "nor a frame that is too short");
    check(say(PHASE_RUNNING, FRAME_ARGUMENT, 0, "a", 2) < 0, "nor one of the host's");
    reset(PHASE_RUNNING);
    check(write(guest.fd, huge, sizeof(huge)) == sizeof(huge) && receive() < 0,
          "a huge length is refused from its header alone");
}

static void test_phases(void)
{
    check(say_number(PHASE_BOOTING, FRAME_READY, 0, PROTOCOL_VERSION) == NEWS_READY, "ready");
    check(say_number(PHASE_BOOTING, FRAME_READY, 0, PROTOCOL_VERSION + 1) < 0, "another version");
    check(say_number(PHASE_RUNNING, FRAME_READY, 0, PROTOCOL_VERSION) < 0, "ready twice");
    check(say(PHASE_RUNNING, FRAME_STARTED, 0, NULL, 0) < 0, "started twice");
    check(say(PHASE_STARTING, FRAME_DATA, 1, "a", 1) < 0, "output before the start");
    check(say_exit(PHASE_STARTING, 0) < 0 && say_exit(PHASE_ENDED, 0) < 0, "an exit out of turn");
    check(say_number(PHASE_RUNNING, FRAME_FAILED, 0, STATUS_NOT_FOUND) < 0 &&
              error.status == STATUS_FAILED,
          "a program that has run cannot be called not found");
}

static void test_values(void)
{
    check(say_exit(PHASE_RUNNING, W_EXITCODE(255, 0)) == NEWS_ENDED, "an exit");
    check(say_exit(PHASE_RUNNING, -1) < 0 && say_exit(PHASE_RUNNING, W_STOPCODE(SIGSTOP)) < 0 &&
              say_exit(PHASE_RUNNING, NSIG) < 0,
          "a status that is no end");
    check(say_number(PHASE_RUNNING, FRAME_STOPPED, 0, SIGTSTP) == NEWS_STOPPED, "a stop");
    check(say_number(PHASE_RUNNING, FRAME_STOPPED, 0, SIGKILL) < 0, "a stop by another signal");
    check(say_number(PHASE_STARTING, FRAME_FAILED, 0, 0) < 0 && error.status == STATUS_FAILED,
          "a failure cannot have status 0");
    check(say(PHASE_RUNNING, FRAME_OFFSET, 1, &(int64_t){0}, sizeof(int64_t)) < 0,
          "an output cannot be rewound");
}

static void test_flow(void)
{
    static const char chunk[FRAME_MAX];
    struct pollfd events[CHANNEL_EVENTS];
    char rest[8] = "";
    int sent = 0;

    reset(PHASE_RUNNING);
    do
        link_send(&guest, FRAME_DATA, 1, chunk, sizeof(chunk));
    while (receive() >= 0 && ++sent < 100);
    check(sent >= WINDOW / FRAME_MAX && sent < 10, "a guest cannot send past its window");

    check(say_number(PHASE_RUNNING, FRAME_ACK, 0, 1) < 0, "input that was not lent is not read");
    reset(PHASE_RUNNING);
    size_t count = channels_watch(&protocol_state.channels, events);

    check(write(input[1], "abcde", 5) == 5 && poll(events, count, 0) == 1, "input is waited for");
    channels_step(&protocol_state.channels, events, count);
    link_send_number(&guest, FRAME_ACK, 0, 2);
    check(receive() >= 0 && read(input[0], rest, sizeof(rest) - 1) == 3 && streq(rest, "cde"),
          "only what was read is consumed");
    link_send_number(&guest, FRAME_ACK, 0, -2);
    check(receive() < 0, "and it cannot be taken back");
}

static void test_addresses(void)
{
    const union address elsewhere = {.in = {AF_INET, .sin_addr = {htonl(0xc0000201)}}};
    const union address loopback = {.in = {AF_INET, .sin_addr = {htonl(0x7f000035)}}};
    const union address six = {.in6 = {AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT}};
    union address mapped = {.in6 = {AF_INET6}};

    mapped.in6.sin6_addr.s6_addr32[2] = htonl(0xffff);
    mapped.in6.sin6_addr.s6_addr32[3] = elsewhere.in.sin_addr.s_addr;
    check(address_is_loopback(&loopback, sizeof(loopback.in)) &&
              address_is_loopback(&six, sizeof(six.in6)),
          "loopback addresses are dialled");
    check(!address_is_loopback(&elsewhere, sizeof(elsewhere.in)) &&
              !address_is_loopback(&mapped, sizeof(mapped.in6)) &&
              !address_is_loopback(&loopback, 4),
          "others and short ones are not");
    check(say(PHASE_RUNNING, FRAME_CONNECT, 2, "\0\0\0", 3) < 0,
          "a connection cannot take a standard stream's place");
}

/* Lends "abc" to the guest. */
static void peek(void)
{
    struct pollfd events[CHANNEL_EVENTS];

    reset(PHASE_RUNNING);
    if (write(input[1], "abc", 3) != 3)
        abort();
    size_t count = channels_watch(&protocol_state.channels, events);

    poll(events, count, 0);
    channels_step(&protocol_state.channels, events, count);
}

static void test_returning(void)
{
    char rest[4] = "";

    peek();
    link_send_number(&guest, FRAME_ACK, 0, 1);
    link_send(&guest, FRAME_RETURN, 0, NULL, 0);
    check(receive() == NEWS_NONE && read(input[0], rest, 3) == 2 && streq(rest, "bc"),
          "what a guest returns of its input stays in the pipe");
    link_send_number(&guest, FRAME_ACK, 0, 1);
    check(receive() < 0, "and cannot be acknowledged afterwards");
    check(say(PHASE_RUNNING, FRAME_RETURN, 0, NULL, 0) < 0, "only a loan can be returned");
    check(say(PHASE_RUNNING, FRAME_RECALL, 1, NULL, 0) < 0, "a guest cannot recall its output");
}

/* A guest's side, after a command whose children go on writing. */
static void test_winding_up(void)
{
    static const char block[FRAME_MAX];
    struct channels *channels = &protocol_state.channels;
    struct sender *sender = &channels->senders[2];

    reset(PHASE_RUNNING);
    channel_send(channels, 2, input[0], false);
    channels->senders[0].fd = -1;
    int held = fcntl(input[1], F_SETPIPE_SZ, 2 * WINDOW);

    for (int round = 0; round < 20 && sender->fd >= 0; round++) {
        while (write(input[1], block, sizeof(block)) > 0)
            continue;
        channels_wind_up(channels);
        sender->unacked = 0;
    }
    check(held > 0 && sender->fd < 0 && sender->moved >= (uint64_t)held,
          "a pipe that never runs dry is given up, after what it held");
}

static void test_noise(void)
{
    uint32_t state = 1;
    bool bounded = true;

    for (int round = 0; round < 2000; round++) {
        reset(PHASE_RUNNING);
        for (int i = 0; i < 8; i++) {
            state = state * 1664525 + 1013904223;
            link_send(&guest, FRAME_OFFSET + (state >> 8) % 6, (state >> 16) % 3,
                      &(uint64_t){state >> 28}, (state >> 20) % 3 * 4);
        }
        receive();
        bounded = bounded && queue_length(&host.out) < 1000;
    }
    check(bounded, "random frames do no harm");
}

static void test_background(void)
{
    static char chunk[FRAME_MAX];
    struct channels *channels = &protocol_state.channels;
    struct pollfd events[CHANNEL_EVENTS];

    check(say(PHASE_RUNNING, FRAME_BACKGROUND, 1, NULL, 0) < 0, "only an exec session leaves jobs");
    reset(PHASE_ENDED);
    channels->has_background = true;
    fcntl(output[1], F_SETPIPE_SZ, FRAME_MAX);
    link_send(&guest, FRAME_DATA, 1, chunk, sizeof(chunk));
    link_send(&guest, FRAME_DATA, 1, "own", 3);
    link_send(&guest, FRAME_BACKGROUND, 1, NULL, 0);
    link_send(&guest, FRAME_DATA, 1, chunk, sizeof(chunk));
    check(receive() >= 0 && !channels_delivered(channels), "the command's own output is awaited");
    bool was_read = read(output[0], chunk, sizeof(chunk)) == sizeof(chunk);
    size_t count = channels_watch(channels, events);

    poll(events, count, 0);
    channels_step(channels, events, count);
    check(was_read && channels_delivered(channels) && channels_receive_background(channels),
          "a job's is not");
    link_send(&guest, FRAME_BACKGROUND, 1, NULL, 0);
    check(receive() < 0, "the command's output ends only once");
}

int main(void)
{
    test_frames();
    test_phases();
    test_values();
    test_flow();
    test_addresses();
    test_returning();
    test_winding_up();
    test_background();
    test_noise();
    return tap_done();
}
