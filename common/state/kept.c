#include "state/kept.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json-read.h"
#include "base/tree.h"
#include "state/folder.h"

#define END_FILE "end"

enum { LARGEST_REPORT = 64 << 20 };

int kept_open(const struct state *state, const char *id)
{
    return openat(state->fd, sandbox_file(id, KEPT_SUFFIX).text,
                  O_RDONLY | O_DIRECTORY | STATE_OPEN_FLAGS);
}

int kept_make(const struct record *record)
{
    const struct state *state = record->state;
    struct file_name name = sandbox_file(record->id, KEPT_SUFFIX);
    struct file_name text = sandbox_file(record->id, RECORD_SUFFIX);

    if (mkdirat(state->fd, name.text, S_IRWXU) < 0 ||
        fchmodat(state->fd, name.text, S_IRWXU, 0) < 0)
        return -1;
    AUTO_CLOSE int folder = kept_open(state, record->id);
    AUTO_CLOSE int end = state_create_file(&(struct state){.fd = folder}, END_FILE, O_WRONLY);

    if (end < 0 || linkat(state->fd, text.text, folder, text.text, 0) < 0)
        return -1;
    /* Reserve room for the report, since the logs may fill the disk. */
    fallocate(end, FALLOC_FL_KEEP_SIZE, 0, 4096);
    return take_fd(&folder);
}

void kept_finish(int folder, const char *report)
{
    AUTO_CLOSE int end = openat(folder, END_FILE, O_WRONLY | STATE_OPEN_FLAGS);

    write_all(end, report, strlen(report));
}

int kept_open_end(int folder)
{
    return openat(folder, END_FILE, O_RDONLY | STATE_OPEN_FLAGS);
}

char *kept_read_end(int end, struct sandbox *sandbox)
{
    struct error ignored;
    struct stat status;
    size_t length;
    AUTO_FREE char *text = read_all(end, LARGEST_REPORT, &length);
    AUTO(json_free) struct json *root = text ? json_parse(text, length, &ignored) : NULL;
    const struct json *verdict = json_member(root, "verdict"), *code = json_member(root, "status");
    const struct json *cause = json_member(root, "error");
    bool is_whole = verdict && verdict->text && code && code->text && fstat(end, &status) == 0;

    sandbox->has_ended = true;
    if (cause && cause->text && after_prefix(cause->text, SAVE_FAILURE) && !sandbox->failed_save)
        sandbox->failed_save = xstrdup(cause->text);
    free(sandbox->verdict);
    sandbox->verdict = xstrdup(is_whole ? verdict->text : "error");
    sandbox->status = is_whole ? (int)strtol(code->text, NULL, 10) : STATUS_FAILED;
    sandbox->ended = is_whole ? from_timespec(status.st_mtim) : 0;
    return is_whole ? take_pointer(&text) : NULL;
}

void kept_remove(const struct state *state, const char *id)
{
    tree_remove(state->fd, sandbox_file(id, KEPT_SUFFIX).text);
}
