#include "base/interface.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/ipv6.h>
#include <net/if.h>
#include <net/route.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/file.h"

#include "base/tcp.h"

static struct sockaddr address_of(const char *text)
{
    union address address = {.in.sin_family = AF_INET};

    inet_pton(AF_INET, text, &address.in.sin_addr);
    return address.any;
}

static int set(int handle, const char *name, unsigned long what, struct ifreq request)
{
    snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
    return ioctl(handle, what, &request);
}

static int start_six(const struct interface *interface)
{
    struct ifreq device = {0};
    struct in6_ifreq address = {.ifr6_prefixlen = 64};
    struct in6_rtmsg route = {.rtmsg_flags = RTF_UP | RTF_GATEWAY};
    AUTO_CLOSE int handle = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (handle < 0)
        return errno == EAFNOSUPPORT ? 0 : -1;
    snprintf(device.ifr_name, sizeof(device.ifr_name), "%s", interface->name);
    if (ioctl(handle, SIOCGIFINDEX, &device) < 0)
        return -1;
    address.ifr6_ifindex = route.rtmsg_ifindex = device.ifr_ifindex;
    inet_pton(AF_INET6, interface->address_six, &address.ifr6_addr);
    inet_pton(AF_INET6, interface->gateway_six, &route.rtmsg_gateway);
    if (ioctl(handle, SIOCSIFADDR, &address) < 0)
        return errno == EACCES ? 0 : -1; /* the sysctl disable_ipv6 */
    return ioctl(handle, SIOCADDRT, &route);
}

int interface_start(int handle, const struct interface *interface)
{
    const struct ifreq address = {.ifr_addr = address_of(interface->address)};
    const struct ifreq mask = {.ifr_addr = address_of(interface->netmask)};
    const struct ifreq flags = {.ifr_flags = interface->has_one_peer ? IFF_UP | IFF_NOARP : IFF_UP};
    struct rtentry route = {.rt_flags = RTF_UP | RTF_GATEWAY};

    route.rt_dst = route.rt_genmask = address_of("0.0.0.0");
    route.rt_gateway = address_of(interface->gateway);
    if (set(handle, interface->name, SIOCSIFADDR, address) < 0 ||
        set(handle, interface->name, SIOCSIFNETMASK, mask) < 0 ||
        set(handle, interface->name, SIOCSIFFLAGS, flags) < 0 ||
        ioctl(handle, SIOCADDRT, &route) < 0)
        return -1;
    return start_six(interface);
}

int interface_start_loopback(void)
{
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    AUTO_CLOSE int handle = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    return handle < 0 ? -1 : ioctl(handle, SIOCSIFFLAGS, &request);
}
