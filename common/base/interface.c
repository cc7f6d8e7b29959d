#include "base/interface.h"

#include <arpa/inet.h>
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

int interface_start(int handle, const struct interface *interface)
{
    const struct ifreq address = {.ifr_addr = address_of(interface->address)};
    const struct ifreq mask = {.ifr_addr = address_of(interface->netmask)};
    struct rtentry route = {.rt_flags = RTF_UP | RTF_GATEWAY};

    route.rt_dst = route.rt_genmask = address_of("0.0.0.0");
    route.rt_gateway = address_of(interface->gateway);
    if (set(handle, interface->name, SIOCSIFADDR, address) < 0 ||
        set(handle, interface->name, SIOCSIFNETMASK, mask) < 0 ||
        set(handle, interface->name, SIOCSIFFLAGS, (struct ifreq){.ifr_flags = IFF_UP}) < 0)
        return -1;
    return ioctl(handle, SIOCADDRT, &route);
}

int interface_reject(int handle, const char *network, const char *netmask)
{
    struct rtentry route = {.rt_flags = RTF_UP | RTF_REJECT};

    route.rt_dst = address_of(network);
    route.rt_genmask = address_of(netmask);
    return ioctl(handle, SIOCADDRT, &route);
}

int interface_start_loopback(void)
{
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    AUTO_CLOSE int handle = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    return handle < 0 ? -1 : ioctl(handle, SIOCSIFFLAGS, &request);
}
