/* compile-profile FILE CAPABILITIES: writes the BPF program of a --seccomp profile to stdout. */
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/helper.h"
#include "profile/compile.h"

enum { LARGEST_PROFILE = 1 << 20 };

int main(int argc, char **argv)
{
    struct sock_fprog filter;
    struct error error;

    if (argc != 3)
        return EXIT_FAILURE;
    AUTO(json_free) struct json *document = json_load(argv[1], LARGEST_PROFILE, &error);

    if (!document)
        return helper_fail(&error);
    if (profile_compile(document, strtoull(argv[2], NULL, 10), &filter, &error) < 0) {
        error_context(&error, "%s", argv[1]);
        return helper_fail(&error);
    }
    return write_all(STDOUT_FILENO, filter.filter, filter.len * sizeof(*filter.filter)) < 0;
}
