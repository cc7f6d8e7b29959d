#include <fcntl.h>
#include <time.h>

#include "base/file.h"
#include "vm.h"

/* The driver adds a port a moment after it has started, when the host has announced it. */
int serial_open(unsigned number, struct error *error)
{
    enum { TRIES = 5000 };
    AUTO_FREE char *suffix = xasprintf("p%u", number);

    for (int i = 0; i < TRIES; i++) {
        AUTO_CLOSEDIR DIR *ports = open_folder(AT_FDCWD, "sys/class/virtio-ports");

        if (!ports)
            break;
        /* The names are like vport0p1. */
        for (const struct dirent *entry; (entry = next_entry(ports));) {
            AUTO_FREE char *path = xasprintf(OWN_DEVICES "/%s", entry->d_name);
            const int port = streq(strrchr(path, 'p'), suffix)
                                 ? open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC)
                                 : -1;

            if (port >= 0)
                return port;
        }
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    fail_errno(error, "cannot open the virtio serial port");
    return error_remedy(error, KERNEL_REMEDY);
}
