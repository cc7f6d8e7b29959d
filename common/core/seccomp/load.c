#include "core/seccomp/filter.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

int filter_load(const struct sock_fprog *filter, struct error *error)
{
    struct sock_fprog program = *filter;
    unsigned flags = 0;

    if (program.len > 0 && program.filter->code == FILTER_FLAGS_CODE) {
        flags = program.filter->k;
        program.filter++;
        program.len--;
    }
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program) == 0)
        return 0;
    fail_errno(error, "cannot load the seccomp filter");
    if (errno == ENOSYS || errno == EINVAL)
        error_remedy(error, "sbx needs a kernel with CONFIG_SECCOMP_FILTER");
    return -1;
}
