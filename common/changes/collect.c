#include "changes/collect.h"

#include <fcntl.h>
#include <stddef.h>

#include "base/file.h"
#include "base/helper.h"

const char *change_op_name(enum change_op op)
{
    static const char *const names[] = {"added", "modified", "deleted"};

    return names[op];
}

int collector_open(struct error *error)
{
    static int program = -1;

    if (program >= 0)
        return program;
    AUTO_FREE char *path = helper_find(COLLECTOR, error);

    if (path && (program = open(path, O_PATH | O_CLOEXEC)) < 0)
        fail_errno(error, "cannot open '%s'", path);
    return program;
}

static int run_collector(const struct collection *collection, struct capture *capture,
                         struct error *error)
{
    const struct stored *stored = collection->stored;
    const int64_t numbers[COLLECT_ARGUMENTS] = {[COLLECT_LAYERS] = stored->layers,
                                                [COLLECT_IS_RUNNING] = collection->is_running,
                                                [COLLECT_SINCE] = (int64_t)collection->since,
                                                [COLLECT_MANIFEST] = collection->manifest,
                                                [COLLECT_ARCHIVE] = collection->archive,
                                                [COLLECT_PROGRESS] = collection->progress};
    /* By inheriting stored->fd the collector shares the entry's lock, so no other process can get
     * the lock before the collector has exited. */
    const int fds[] = {stored->layers, stored->fd, collection->manifest, collection->archive,
                       collection->progress};
    const int program = collector_open(error);
    AUTO_FREE char *path = fd_path(program, NULL), *record = stored_format(stored);
    AUTO_CLOSE int input = program < 0 ? -1 : memory_file(record, strlen(record));
    AUTO(strings_free) struct strings words = {0};
    int kept[COUNT(fds)];
    size_t count = 0;

    if (input < 0)
        return program < 0 ? -1 : fail_errno(error, "cannot make a file in memory");
    strings_add(&words, COLLECTOR);
    for (size_t i = 0; i < COUNT(numbers); i++)
        strings_push(&words, xasprintf("%jd", (intmax_t)numbers[i]));
    for (size_t i = 0; i < COUNT(fds); i++)
        if (fds[i] > 0)
            kept[count++] = fds[i];
    /* No signal but our own death may cut a save short. The environment is empty, since the
     * caller's LD_LIBRARY_PATH may lead to a folder that the sandbox has written. */
    return helper_call((struct subprocess){words.items, path, (char *[]){NULL}, .streams = {input},
                                           .kept = kept, .kept_count = count,
                                           .blocks_signals = true},
                       sizeof(struct collected), capture, error);
}

int changes_collect(const struct collection *collection, const struct collected **collected,
                    struct error *error)
{
    AUTO(capture_free) struct capture capture = {0};
    struct collected *answer = xcalloc(1, sizeof(*answer));

    answer->list.truncated = true;
    *collected = answer;
    if (run_collector(collection, &capture, error) < 0)
        return -1;
    if (capture.length < offsetof(struct collected, list.text))
        return fail(error, COLLECTOR " gave no answer");
    memcpy(answer, capture.output, capture.length);
    if (answer->result < 0)
        *error = answer->error;
    return answer->result;
}
