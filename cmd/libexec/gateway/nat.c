/* passt speaks QEMU's framing: each Ethernet frame follows its length, in four bytes. */
#include "nat.h"

#include <arpa/inet.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/denial-event.h"
#include "base/file.h"
#include "gateway.h"
#include "net/divert.h"
#include "net/listeners.h"

enum { LONGEST_FRAME = ETH_HLEN + IP_MAXPACKET };

/* Denials beyond these are enforced but not reported, so that a flood costs the runner little. */
enum { MOST_DENIALS_A_SECOND = 200 };

/* How long the tap must be quiet for the sandbox's last packets to count as sent. */
#define QUIET (30 * MILLISECOND)

static int tap, passt;
static bool passt_serves[2]; /* IPv4, IPv6 */
static _Atomic usec_t last_frame;

static void report_denial(const struct packet *packet)
{
    static usec_t second;
    static unsigned count;

    /* No rule would let a packet reach an address that was made up for a name. */
    if ((packet->protocol == IPPROTO_TCP && !(packet->tcp_flags & TH_SYN)) ||
        made_up_number(&packet->to) < MADE_UP_COUNT)
        return;
    if (now() / SECOND != second) {
        second = now() / SECOND;
        count = 0;
    }
    if (count == MOST_DENIALS_A_SECOND)
        return;
    count++;
    const struct endpoint target = endpoint_of_ip(&packet->to, packet->to_port);
    AUTO_FREE char *text = endpoint_format(&target);

    denial_event_send(GATEWAY_FD_CONTROL, DENIED_HOST, text);
}

static bool has_rule(const struct in6_addr *ip, uint16_t port)
{
    const struct endpoint address = endpoint_of_ip(ip, port);

    return is_allowed(&address);
}

static void count_packet(const struct packet *packet, bool is_outward)
{
    if (packet->protocol == IPPROTO_ICMP)
        return;
    const struct endpoint peer = is_outward ? endpoint_of_ip(&packet->to, packet->to_port)
                                            : endpoint_of_ip(&packet->from, packet->from_port);
    struct traffic_totals *totals = meter_find(&peer);

    *(is_outward ? &totals->sent : &totals->received) += packet->data_length;
    totals->count += !is_outward && (packet->tcp_flags & TH_SYN);
}

/* Returns whether the frame goes to passt. If not, it has been dealt with. Each frame is judged
 * anew, so a change of the rules or of the host's addresses also holds for open connections. */
static bool filter(const unsigned char *frame, size_t length)
{
    static const struct nat_questions questions = {locality_of, has_rule};
    static unsigned char refusal[LONGEST_PACKET];
    struct packet packet;
    enum nat_verdict verdict = nat_judge(frame, length, &questions, &packet);

    if (verdict == NAT_PASS && passt_serves[packet.is_six]) {
        count_packet(&packet, true);
        return true;
    }
    if (verdict == NAT_DENY)
        report_denial(&packet);
    if (verdict == NAT_LOOK_UP)
        nat_look_up(&packet, tap);
    else if (verdict != NAT_DROP && (length = packet_refuse(&packet, refusal)))
        (void)!write(tap, refusal, length);
    return false;
}

static void *send_frames(void *unused)
{
    static struct {
        uint32_t length;
        unsigned char bytes[LONGEST_FRAME];
    } frame;

    (void)unused;
    for (ssize_t length; (length = read(tap, frame.bytes, sizeof(frame.bytes))) >= 0;) {
        if (!filter(frame.bytes, (size_t)length))
            continue;
        last_frame = now();
        frame.length = htonl((uint32_t)length);
        if (write_all(passt, &frame, sizeof(frame.length) + (size_t)length) < 0)
            break;
    }
    _exit(EXIT_FAILURE);
}

/* Returns passt's next frame, which lasts until the next call, or NULL at the end. */
static const unsigned char *receive_frame(uint32_t *length)
{
    static unsigned char frame[LONGEST_FRAME];
    bool is_whole = recv(passt, length, sizeof(*length), MSG_WAITALL) == sizeof(*length) &&
                    (*length = ntohl(*length)) <= sizeof(frame) &&
                    recv(passt, frame, *length, MSG_WAITALL) == *length;

    return is_whole ? frame : NULL;
}

static void *receive_frames(void *unused)
{
    uint32_t length;

    (void)unused;
    for (const unsigned char *frame; (frame = receive_frame(&length));) {
        struct packet packet;

        if (packet_parse(frame, length, &packet))
            count_packet(&packet, false);
        (void)!write(tap, frame, length);
    }
    _exit(EXIT_FAILURE);
}

/* passt silently drops a version of IP for which the host had no default route. The supervisor has
 * asked it for the router, and left the answers. To know when they are all in, ask again: the first
 * answer that repeats is from the second round. */
static int learn_versions(void)
{
    uint32_t length;

    for (const unsigned char *frame; (frame = receive_frame(&length));) {
        int version = packet_router_version(frame, length);

        if (!version)
            continue;
        if (passt_serves[version == 6])
            return 0;
        if (!passt_serves[version != 6] && packet_ask_router(passt) < 0)
            break;
        passt_serves[version == 6] = true;
    }
    return -1;
}

int nat_start(int tap_device, int passt_socket)
{
    tap = tap_device;
    passt = passt_socket;
    last_frame = now();
    if (learn_versions() < 0 || thread_start(send_frames, NULL) < 0)
        return -1;
    return thread_start(receive_frames, NULL);
}

/* Waits for the tap to go quiet: the kernel goes on sending what a program left in a socket. */
void nat_finish(usec_t deadline)
{
    while (last_frame && now() < last_frame + QUIET && now() < deadline) {
        struct timespec left = time_until(last_frame + QUIET);

        nanosleep(&left, NULL);
    }
}
