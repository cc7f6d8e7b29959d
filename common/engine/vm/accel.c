#include "engine/vm/accel.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/kvm.h>
#include <sys/ioctl.h>
#include <x86intrin.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/processor.h"
#include "base/strings.h"

static bool has_flag(const char *name)
{
    const char *flags = strstr(processor_model(), "\nflags");
    AUTO_FREE char *line = flags ? xstrndup(flags + 1, strcspn(flags + 1, "\n")) : xstrdup("");
    AUTO(strings_free) struct strings words = strings_split(line, ' ');

    return strings_contain(&words, name);
}

static int explain_closed_device(struct error *error)
{
    struct stat status;

    fail_errno(error, "cannot open " KVM_DEVICE);
    if (errno != EACCES || stat(KVM_DEVICE, &status) < 0)
        return error_remedy(error,
                            "load the module kvm_%s, or give the container --device " KVM_DEVICE,
                            has_flag("vmx") ? "intel" : "amd");
    const struct group *group = status.st_gid ? getgrgid(status.st_gid) : NULL;

    if (group && (status.st_mode & S_IWGRP))
        return error_remedy(error, "join its group and log in again: sudo usermod -aG %s \"$USER\"",
                            group->gr_name);
    return error_remedy(error, "get access to it: sudo setfacl -m \"u:$USER:rw\" " KVM_DEVICE);
}

int kvm_probe(struct error *error)
{
    /* On some hosts /dev/kvm opens without these flags, and every guest then hangs. */
    if (!has_flag("vmx") && !has_flag("svm")) {
        fail(error, "the CPU shows no hardware virtualisation (vmx or svm)");
        return error_remedy(error, "for KVM, turn it on in the firmware, or turn on nested "
                                   "virtualisation if this host is a VM");
    }
    AUTO_CLOSE int device = open(KVM_DEVICE, O_RDWR | O_CLOEXEC);

    if (device < 0)
        return explain_closed_device(error);
    if (ioctl(device, KVM_GET_API_VERSION, 0) != KVM_API_VERSION) {
        fail(error, KVM_DEVICE " is not KVM's device");
        return error_remedy(error, "give the container the host's, with --device " KVM_DEVICE);
    }
    return 0;
}

struct reading {
    uint64_t ticks, nanoseconds;
};

/* Reads the counter and the clock together. Takes the best of several, as any
 * may be interrupted. */
static struct reading read_both(void)
{
    struct reading best = {0};
    uint64_t narrowest = UINT64_MAX;

    for (int i = 0; i < 16; i++) {
        struct timespec time;
        uint64_t before = __rdtsc();

        clock_gettime(CLOCK_MONOTONIC, &time);
        uint64_t width = __rdtsc() - before;

        if (width >= narrowest)
            continue;
        narrowest = width;
        best.ticks = before + width / 2;
        best.nanoseconds = (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
    }
    return best;
}

uint64_t counter_rate(void)
{
    const struct timespec span = to_timespec(4 * MILLISECOND);
    struct reading first = read_both();

    nanosleep(&span, NULL);
    struct reading last = read_both();

    return (uint64_t)((double)(last.ticks - first.ticks) * 1e6 /
                      (double)(last.nanoseconds - first.nanoseconds));
}
