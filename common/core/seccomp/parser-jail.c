#include "core/seccomp/parser-jail.h"

#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "core/seccomp/filter.h"

int parser_jail_enter(const int *kept, size_t count, struct error *error)
{
    for (char **entry = environ; entry && *entry; entry++)
        explicit_bzero(*entry, strlen(*entry));
    if (close_all_but(0, kept, count) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail_errno(error, "cannot confine the process that reads it");
    return filter_load(&parser_filter, error);
}
