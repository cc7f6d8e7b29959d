#include "tier/trust.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/atomic-file.h"
#include "base/file.h"
#include "base/json-write.h"
#include "base/path.h"
#include "base/text.h"
#include "changes/digest.h"
#include "state/cache.h"
#include "store/store.h"

#define TRUSTED "trusted"

enum { LARGEST_RECORD = 64 << 20 };

static struct digest_text hash_of(const char *bytes, size_t length)
{
    struct sha256_ctx state;

    digest_start(&state);
    digest_add(&state, bytes, length);
    const struct digest digest = digest_finish(&state);

    return digest_format(&digest);
}

static char *record_name(const char *path)
{
    const struct digest_text hash = hash_of(path, strlen(path));

    return xasprintf("%s.json", hash.text);
}

static void put_path(struct json_writer *json, const char *key, const char *path)
{
    AUTO_FREE char *encoded = text_percent_encode(path);

    json_put_string(json, key, encoded);
}

static void put_input(struct json_writer *json, const struct policy_input *input)
{
    put_path(json, "path", input->path);
    if (input->bytes) {
        const struct digest_text hash = hash_of(input->bytes, input->length);

        json_put_string(json, "sha256", hash.text);
    }
}

static char *format_record(const struct policy_input *file, const struct policy_inputs *inputs)
{
    struct json_writer *json = json_start(true);

    json_open_object(json, NULL);
    json_put_integer(json, "version", TRUST_VERSION);
    put_input(json, file);
    json_open_array(json, "inputs");
    for (size_t i = 0; i < inputs->count; i++) {
        json_open_object(json, NULL);
        put_input(json, &inputs->items[i]);
        put_path(json, "target", inputs->items[i].target);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
    return json_finish(json);
}

struct json *trust_save(const struct policy_input *file, const struct policy_inputs *inputs,
                        struct error *error)
{
    AUTO_FREE char *store = store_path(), *path = NULL;
    AUTO_FREE char *name = record_name(file->path), *text = format_record(file, inputs);
    AUTO_CLOSE int folder = store ? user_folder_open(store, TRUSTED, &path, error)
                                  : fail(error, "there is no store: set HOME or SBX_STORE_DIR");

    if (folder < 0)
        return NULL;
    if (atomic_write(folder, NULL, name, 0600, text, strlen(text)) == 0)
        return json_parse(text, strlen(text), error);
    fail_errno(error, "cannot write in '%s'", path);
    return NULL;
}

int trust_load(const char *path, struct json **record, struct error *error)
{
    AUTO_FREE char *store = store_path(), *name = record_name(path), *real = NULL;
    AUTO_FREE char *found = user_folder_find(store, TRUSTED);
    AUTO_FREE char *file = found ? path_join(found, name) : NULL;

    *record = NULL;
    if (!file || (access(file, F_OK) < 0 && errno == ENOENT))
        return 0;
    /* This refuses a folder in which another user could have put the record. */
    AUTO_CLOSE int folder = user_folder_open(store, TRUSTED, &real, error);

    if (folder < 0 || !(*record = json_load(file, LARGEST_RECORD, error)))
        return -1;
    if (strtol(json_text(*record, "version"), NULL, 10) != TRUST_VERSION) {
        fail(error, "'%s' was written by another version of sbx", file);
        return error_remedy(error, "--trust replaces it");
    }
    return 0;
}

bool trust_covers(const struct json *record, const struct policy_input *file)
{
    const struct digest_text hash = hash_of(file->bytes, file->length);

    return streq(json_text(record, "sha256"), hash.text);
}

static int check_input(const struct json *list, const struct policy_input *input,
                       struct error *error)
{
    AUTO_FREE char *path = text_percent_encode(input->path);
    AUTO_FREE char *target = text_percent_encode(input->target);
    const struct json *entry = NULL;

    for (size_t i = 0; list && i < list->count && !entry; i++)
        if (streq(json_text(&list->items[i], "path"), path))
            entry = &list->items[i];
    /* As when HOME has changed. */
    if (!entry)
        return fail(error, "'%s' was not among its paths", input->path);
    if (!streq(json_text(entry, "target"), target))
        return *target ? fail(error, "'%s' now leads to '%s'", input->path, input->target)
                       : fail(error, "'%s' can no longer be followed", input->path);
    if (input->bytes && !trust_covers(entry, input))
        return fail(error, "'%s' has changed", input->path);
    return 0;
}

int trust_check_inputs(const struct json *record, const struct policy_inputs *inputs,
                       struct error *error)
{
    for (size_t i = 0; i < inputs->count; i++)
        if (check_input(json_member(record, "inputs"), &inputs->items[i], error) < 0)
            return -1;
    return 0;
}
