#include "base/helper.h"
#include "profile/compile.h"

int profile_load(const char *path, uint64_t capabilities, struct sock_fprog *filter,
                 struct error *error)
{
    AUTO_FREE char *mask = xasprintf("%ju", (uintmax_t)capabilities);
    const char *const arguments[] = {"compile-profile", path, mask, NULL};
    AUTO(capture_free) struct capture capture = {0};

    /* The path may be /dev/stdin. */
    if (helper_call((struct subprocess){(char *const *)arguments, .keeps_input = true},
                    BPF_MAXINSNS * sizeof(*filter->filter), &capture, error) < 0)
        return -1;
    filter->len = (unsigned short)(capture.length / sizeof(*filter->filter));
    filter->filter = take_pointer(&capture.output);
    return filter->len ? 0 : fail(error, "%s: the compiled profile is empty", path);
}
