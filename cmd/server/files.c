#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "cmd/server/operations.h"
#include "copy/builtin.h"
#include "copy/stream.h"

/* A file in /proc, or a sandbox that stops the builtin, could make a call hang for ever. */
#define TIMEOUT "--timeout=1h"

/* `operand` may be NULL. */
static int begin_builtin(const struct call *call, struct child *child, const char *name,
                         const char *operand, struct error *error)
{
    AUTO_FREE char *id = find_sandbox(call, TO_ENTER, error);
    const char *words[] = {"--builtin", TIMEOUT, id, name, argument_text(call, "path"), operand};

    if (!id)
        return -1;
    child_begin(child, "sbx-exec");
    child_pass_parent_pipe(child, call->broker);
    for (size_t i = 0; i < COUNT(words) && words[i]; i++)
        child_add(child, words[i]);
    return child_start(child, call, error);
}

int check_files(const struct child *child, const struct excerpt *complaints, struct error *error)
{
    if (child_check_status(child, complaints, error) == 0)
        return 0;
    error->number = child->status == BUILTIN_MISSING ? REFUSED_UNKNOWN : 0;
    return -1;
}

/* Reads the child's stdout, and stops as soon as it exceeds the cap. */
static int read_start(struct child *child, struct excerpt *start, struct error *error)
{
    AUTO(excerpt_free) struct excerpt complaints = {.cap = sizeof(error->text)};
    AUTO_FREE struct chunk *chunk = xrealloc(NULL, 1, sizeof(*chunk));
    int result = 1;

    excerpt_add(start, "", 0);
    while (start->total <= start->cap && (result = child_read(child, chunk, error)) > 0)
        excerpt_add(chunk->stream == 1 ? start : &complaints, chunk->data, chunk->length);
    start->length = MIN(start->length, start->cap);
    return result == 0 ? check_files(child, &complaints, error) : MIN(result, 0);
}

static int read_offset(const struct call *call, uint64_t *offset, struct error *error)
{
    if (parse_count(argument_text(call, "offset") ?: "0", offset, error) == 0)
        return 0;
    error->number = REFUSED_INVALID;
    return error_context(error, "'offset'");
}

int begin_read(struct call *call, struct child *child, struct error *error)
{
    uint64_t offset;

    if (read_offset(call, &offset, error) < 0)
        return -1;
    AUTO_FREE char *digits = xasprintf("%ju", (uintmax_t)offset);

    return begin_builtin(call, child, "read", digits, error);
}

static bool is_text(const char *data, size_t length)
{
    AUTO_FREE char *text = xstrndup(data, length);

    return strlen(text) == length && is_utf8(text);
}

int perform_read(struct call *call, struct error *error)
{
    AUTO(child_free) struct child child = CHILD_NONE;
    AUTO(excerpt_free) struct excerpt part = {.cap = call->broker->kept_output.value};
    uint64_t offset;

    if (read_offset(call, &offset, error) < 0 || begin_read(call, &child, error) < 0 ||
        read_start(&child, &part, error) < 0)
        return -1;
    bool has_more = part.total > part.cap;
    size_t whole = has_more ? bytes_whole(part.data, part.length) ?: part.length : part.length;
    bool base64 = wants_base64(call) || !is_text(part.data, whole);
    size_t length = base64 ? part.length : whole;

    json_open_object(call->result, NULL);
    bytes_put(call->result, "content", part.data, length, base64);
    json_put_string(call->result, "encoding", base64 ? "base64" : "utf-8");
    json_put_bool(call->result, "truncated", has_more);
    if (has_more)
        json_put_integer(call->result, "next_offset", (int64_t)(offset + length));
    json_close_object(call->result);
    return 0;
}

int begin_write(struct call *call, struct child *child, struct error *error)
{
    return begin_builtin(call, child, "write", NULL, error);
}

/* Returns a file with the content as the pieces of copy/stream.h, which the builtin reads. */
static int frame_content(const struct call *call, struct error *error)
{
    AUTO_CLOSE int plain = bytes_of_argument(call, "content", wants_base64(call), error);
    AUTO_FREE char *data = xcalloc(PIECE_LARGEST, 1), *framed = NULL;
    size_t length;
    FILE *out = plain < 0 ? NULL : open_memstream(&framed, &length);

    if (!out)
        return plain < 0 ? -1 : fail_errno(error, "cannot hold the content");
    for (ssize_t got; (got = read(plain, data, PIECE_LARGEST)) > 0;)
        piece_write(out, PIECE_DATA, data, (size_t)got);
    piece_write(out, PIECE_END, NULL, 0);
    return fclose(out) ? fail_errno(error, "cannot hold the content")
                       : bytes_file(framed, length, error);
}

int perform_write(struct call *call, struct error *error)
{
    AUTO(child_free) struct child child = CHILD_NONE;
    AUTO(excerpt_free) struct excerpt nothing = {.cap = CHUNK_SIZE};

    child.input = frame_content(call, error);
    if (child.input < 0 || begin_write(call, &child, error) < 0 ||
        read_start(&child, &nothing, error) < 0)
        return -1;
    json_open_object(call->result, NULL);
    json_put_string(call->result, "path", argument_text(call, "path"));
    json_close_object(call->result);
    return 0;
}

/* `line` comes from the sandbox, and is untrusted. */
static void put_entry(struct json_writer *json, char *line)
{
    const char *fields[4];

    for (size_t i = 0; i < COUNT(fields); i++)
        fields[i] = strsep(&line, " ");
    if (!line)
        return;
    json_open_object(json, NULL);
    json_put_string(json, "name", line);
    json_put_string(json, "type", fields[0]);
    json_put_integer(json, "size", strtoll(fields[1], NULL, 10));
    json_put_string(json, "mode", fields[2]);
    json_put_integer(json, "modified", strtoll(fields[3], NULL, 10));
    json_close_object(json);
}

int perform_list_files(struct call *call, struct error *error)
{
    AUTO(child_free) struct child child = CHILD_NONE;
    AUTO(excerpt_free) struct excerpt lines = {.cap = call->broker->kept_output.value};

    if (begin_builtin(call, &child, "list", NULL, error) < 0 ||
        read_start(&child, &lines, error) < 0)
        return -1;
    json_open_object(call->result, NULL);
    json_open_array(call->result, "entries");
    for (char *line = lines.data, *end;
         (end = memchr(line, '\0', lines.length - (size_t)(line - lines.data))); line = end + 1)
        put_entry(call->result, line);
    json_close_array(call->result);
    json_put_bool(call->result, "truncated", lines.total > lines.cap);
    json_close_object(call->result);
    return 0;
}

int perform_logs(struct call *call, struct error *error)
{
    AUTO(child_free) struct child child = CHILD_NONE;
    AUTO_FREE char *id = find_sandbox(call, TO_MANAGE, error);
    AUTO(outputs_free) struct outputs outputs = outputs_start(call->broker->kept_output.value);

    if (!id)
        return -1;
    child_begin(&child, "sbx-logs");
    child_add(&child, id);
    if (child_start(&child, call, error) < 0 || child_collect(&child, &outputs, error) < 0 ||
        child_check_status(&child, &outputs.streams[1], error) < 0)
        return -1;
    json_open_object(call->result, NULL);
    bool is_cut = outputs_put(&outputs, call);

    json_put_bool(call->result, "truncated", is_cut);
    json_close_object(call->result);
    return 0;
}
