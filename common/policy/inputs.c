#include "policy/inputs.h"

#include <errno.h>
#include <stdlib.h>

#include "base/document.h"
#include "base/host.h"
#include "base/path.h"
#include "core/view/view.h"
#include "policy/file.h"

static char *target_of(const char *path)
{
    AUTO(place_free) struct place place = {0};

    /* These lead somewhere else in every run, and only the caller chooses where. */
    if (streq(path, "/dev/stdout") || streq(path, "/dev/stderr"))
        return xstrdup(path);
    return xstrdup(host_resolve(path, &place) == 0 || errno == ENOENT ? place.path : "");
}

struct policy_input *inputs_add(struct policy_inputs *inputs, const char *path)
{
    for (size_t i = 0; i < inputs->count; i++)
        if (streq(inputs->items[i].path, path))
            return &inputs->items[i];
    inputs->items = array_grow(inputs->items, inputs->count, sizeof(*inputs->items));
    inputs->items[inputs->count] =
        (struct policy_input){.path = xstrdup(path), .target = target_of(path)};
    return &inputs->items[inputs->count++];
}

const struct policy_input *inputs_read(struct policy_inputs *inputs, const char *path,
                                       struct error *error)
{
    struct policy_input *input = inputs_add(inputs, path);

    if (input->bytes || (input->bytes = host_read_file(path, POLICY_MAX_BYTES, &input->length)))
        return input;
    if (errno == EINVAL)
        fail(error, "%s: it is not a regular file", path);
    else
        document_unreadable(path, POLICY_MAX_BYTES, error);
    return NULL;
}

void inputs_free(struct policy_inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++) {
        free(inputs->items[i].path);
        free(inputs->items[i].target);
        free(inputs->items[i].bytes);
    }
    free(inputs->items);
    strings_free(&inputs->missing);
    *inputs = (struct policy_inputs){0};
}
