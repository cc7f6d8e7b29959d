#include "engine/vm/qemu/qmp.h"

#include "base/file.h"
#include "base/json-read.h"

/* Despite its name the command needs no Xen: it saves all but the memory. A migration that skips
 * shared memory would do too, but loading one takes commands, which QEMU reads a byte at a time,
 * and the kernel's file. This state loads from the command line alone. */
int qmp_save(int control)
{
    AUTO_FREE char *text = xasprintf("{\"execute\":\"qmp_capabilities\"}{\"execute\":\"stop\"}"
                                     "{\"execute\":\"xen-save-devices-state\",\"id\":\"save\","
                                     "\"arguments\":{\"filename\":\"/proc/self/fd/%d\"}}",
                                     MONITOR_FD_STATE);

    return write_all(control, text, strlen(text));
}

static int take_message(const char *line, size_t length, struct error *error)
{
    AUTO(json_free) struct json *message = json_parse(line, length, error);

    if (!message)
        return error_context(error, "QEMU's answer is not JSON");
    const struct json *refusal = json_member(message, "error");

    if (refusal)
        return fail(error, "QEMU cannot save the machine: %s", json_text(refusal, "desc"));
    return streq(json_text(message, "id"), "save");
}

int qmp_receive(struct queue *control_input, struct error *error)
{
    int result = 0;

    while (result == 0 && queue_length(control_input)) {
        const char *line = control_input->data + control_input->start;
        const char *end = memchr(line, '\n', queue_length(control_input));

        if (!end)
            break;
        result = take_message(line, (size_t)(end - line), error);
        queue_drop(control_input, (size_t)(end + 1 - line));
    }
    return result;
}
