/* passt speaks QEMU's framing: each Ethernet frame follows its length, in four bytes. */
#include <arpa/inet.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "core/view/network.h"
#include "gateway.h"

enum { LONGEST_FRAME = ETH_HLEN + IP_MAXPACKET, DNS_PORT = 53 };

/* How long the tap must be quiet for the sandbox's last packets to count as sent. */
#define QUIET (30 * MILLISECOND)

static int tap, passt;
static _Atomic usec_t last_frame;

static bool is_name_query(const struct iphdr *ip, const unsigned char *payload, size_t length)
{
    struct udphdr udp;

    if (ip->protocol != IPPROTO_UDP || ip->ihl != sizeof(*ip) / 4 || length < sizeof(udp))
        return false;
    memcpy(&udp, payload, sizeof(udp));
    return ip->daddr == inet_addr(NAT_NAME_SERVER) && ntohs(udp.dest) == DNS_PORT;
}

/* A socket that is bound to the interface sends even loopback addresses through it, and some
 * versions of passt would then connect to the host's. */
bool nat_allows(const unsigned char *frame, size_t length)
{
    const size_t headers = ETH_HLEN + sizeof(struct iphdr);
    struct ether_header ethernet;
    struct iphdr ip;

    if (length < headers || length > ETH_HLEN + NAT_MTU)
        return false;
    memcpy(&ethernet, frame, sizeof(ethernet));
    memcpy(&ip, frame + ETH_HLEN, sizeof(ip));
    if (ntohs(ethernet.ether_type) != ETHERTYPE_IP)
        return ntohs(ethernet.ether_type) == ETHERTYPE_ARP;
    uint32_t to = ntohl(ip.daddr), network = to >> IN_CLASSA_NSHIFT;

    if (to >> IN_CLASSB_NSHIFT == (169 << 8 | 254))
        return is_name_query(&ip, frame + headers, length - headers);
    return network != 0 && network != IN_LOOPBACKNET && !IN_MULTICAST(to) && !IN_BADCLASS(to);
}

static void *send_frames(void *unused)
{
    static struct {
        uint32_t length;
        unsigned char bytes[LONGEST_FRAME];
    } frame;

    (void)unused;
    for (ssize_t length; (length = read(tap, frame.bytes, sizeof(frame.bytes))) >= 0;) {
        if (!nat_allows(frame.bytes, (size_t)length))
            continue;
        last_frame = now();
        frame.length = htonl((uint32_t)length);
        if (write_all(passt, &frame, sizeof(frame.length) + (size_t)length) < 0)
            break;
    }
    _exit(EXIT_FAILURE);
}

static void *receive_frames(void *unused)
{
    static unsigned char frame[LONGEST_FRAME];
    uint32_t length;

    (void)unused;
    while (recv(passt, &length, sizeof(length), MSG_WAITALL) == sizeof(length) &&
           (length = ntohl(length)) <= sizeof(frame) &&
           recv(passt, frame, length, MSG_WAITALL) == length)
        (void)!write(tap, frame, length);
    _exit(EXIT_FAILURE);
}

int nat_start(int tap_device, int passt_socket)
{
    tap = tap_device;
    passt = passt_socket;
    last_frame = now();
    return thread_start(send_frames, NULL) < 0 ? -1 : thread_start(receive_frames, NULL);
}

/* Waits for the tap to go quiet: the kernel goes on sending what a program left in a socket. */
void nat_finish(usec_t deadline)
{
    while (last_frame && now() < last_frame + QUIET && now() < deadline) {
        struct timespec left = time_until(last_frame + QUIET);

        nanosleep(&left, NULL);
    }
}
