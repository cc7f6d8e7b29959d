#include "engine/vm/qemu/qmp.h"

#include "base/file.h"
#include "base/json-read.h"

/* With x-ignore-shared, memory that is mapped from a shared file stays out of the state. */
#define OPENING                                                                                    \
    "{\"execute\":\"qmp_capabilities\"}"                                                           \
    "{\"execute\":\"migrate-set-capabilities\",\"arguments\":{\"capabilities\":["                  \
    "{\"capability\":\"x-ignore-shared\",\"state\":true},"                                         \
    "{\"capability\":\"events\",\"state\":true}]}}"

/* QEMU carries out the commands in order, so none waits for the answer to another. */
static int migrate(int control, int state, const char *command)
{
    AUTO_FREE char *text =
        xasprintf(OPENING "{\"execute\":\"getfd\",\"arguments\":{\"fdname\":\"state\"}}"
                          "{\"execute\":\"%s\",\"arguments\":{\"uri\":\"fd:state\"}}",
                  command);

    return send_with_fds(control, text, strlen(text), &state, 1);
}

int qmp_restore(int control, int state)
{
    return migrate(control, state, "migrate-incoming");
}

int qmp_save(int control, int state)
{
    return migrate(control, state, "migrate");
}

static const char *text_of(const struct json *object, const char *key)
{
    const struct json *member = json_member(object, key);

    return member && member->type == JSON_STRING ? member->text : "";
}

static int take_message(const char *line, size_t length, enum start_mode mode, struct error *error)
{
    AUTO(json_free) struct json *message = json_parse(line, length, error);

    if (!message)
        return error_context(error, "QEMU's answer is not JSON");
    const struct json *refusal = json_member(message, "error");
    const char *event = text_of(message, "event");
    const char *status =
        streq(event, "MIGRATION") ? text_of(json_member(message, "data"), "status") : "";

    if (refusal)
        return fail(error, "QEMU: %s", text_of(refusal, "desc"));
    if (streq(status, "failed"))
        return fail(error, "QEMU could not %s the machine",
                    mode == START_TO_SAVE ? "save" : "load");
    return mode == START_TO_SAVE ? streq(status, "completed") : streq(event, "RESUME");
}

int qmp_hear(struct queue *heard, enum start_mode mode, struct error *error)
{
    int result = 0;

    while (result == 0 && queue_length(heard)) {
        const char *line = heard->data + heard->start;
        const char *end = memchr(line, '\n', queue_length(heard));

        if (!end)
            break;
        result = take_message(line, (size_t)(end - line), mode, error);
        queue_drop(heard, (size_t)(end + 1 - line));
    }
    return result;
}
