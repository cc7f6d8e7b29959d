#include "base/helper.h"

#include <unistd.h>

#include "base/file.h"
#include "base/install.h"

enum { STATUS_WITH_ERROR = 3 };

char *helper_find(const char *name, struct error *error)
{
    char *path = own_file("helpers", name);

    if (!path)
        fail(error, "cannot find " PKGLIBEXECDIR "/%s; install sbx again", name);
    return path;
}

int helper_call(struct subprocess process, size_t limit, struct capture *capture,
                struct error *error)
{
    const char *name = process.arguments[0];
    AUTO_FREE char *found = process.path ? NULL : helper_find(name, error);

    process.path = process.path ?: found;
    if (!process.path || subprocess_capture(process, limit, NEVER, capture, error) < 0)
        return -1;
    if (capture->status == STATUS_WITH_ERROR && capture->length == sizeof(*error)) {
        memcpy(error, capture->output, sizeof(*error));
        error->text[sizeof(error->text) - 1] = '\0';
        return -1;
    }
    if (capture->status)
        return fail(error, "%s ended unexpectedly, with status %d%s%.*s", name, capture->status,
                    *capture->errors ? ": " : "", (int)strcspn(capture->errors, "\n"),
                    capture->errors);
    return 0;
}

int helper_fail(const struct error *error)
{
    write_all(STDOUT_FILENO, error, sizeof(*error));
    return STATUS_WITH_ERROR;
}
