#include "jail/network.h"

#include <linux/sockios.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/file.h"

/* Moves the calling process to a new namespace. As the helper it shares init's memory and
 * descriptors, so it makes plain system calls and nothing else. */
static int make_network(void *argument)
{
    struct network_maker *maker = argument;
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};

    if (unshare(CLONE_NEWNET) < 0)
        return 1;
    maker->handle = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return maker->handle < 0 || ioctl(maker->handle, SIOCSIFFLAGS, &request) < 0;
}

void network_begin(struct network_maker *maker)
{
    maker->handle = -1;
    maker->helper = clone(make_network, maker->stack + sizeof(maker->stack),
                          CLONE_VM | CLONE_FILES | SIGCHLD, maker);
}

int network_enter(struct network_maker *maker, int settings, struct error *error)
{
    AUTO_CLOSE int made = -1;
    int status = -1;

    if (maker->helper > 0 && waitpid(maker->helper, &status, 0) > 0 && status == 0)
        made = ioctl(maker->handle, SIOCGSKNS);
    close_fd(&maker->handle);
    bool entered = (made >= 0 && setns(made, CLONE_NEWNET) == 0) || make_network(maker) == 0;

    close_fd(&maker->handle);
    if (!entered)
        return fail_errno(error, "cannot create the network namespace");
    /* No port is special where there is nobody else. */
    write_file(settings, "net/ipv4/ip_unprivileged_port_start", "0");
    return 0;
}
