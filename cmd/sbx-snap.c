#include <stdlib.h>
#include <sys/file.h>

#include "base/json-write.h"
#include "base/table.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/message.h"
#include "cli/tool.h"
#include "cli/types.h"
#include "store/caches.h"
#include "store/store.h"

enum { COLUMNS = 7, SIZE_COLUMN = 3 };

static struct settings {
    bool quiet, json, no_headings;
} settings;

static const struct cli_option options[] = {
    {"quiet", 'q', NULL, &flag_type, offsetof(struct settings, quiet),
     .help = "with ls, print only the ids"},
    {"no-headings", 'n', NULL, &flag_type, offsetof(struct settings, no_headings),
     .help = "with ls, leave out the line of headings"},
    {"json", 0, NULL, &flag_type, offsetof(struct settings, json), .help = "with ls, print JSON"},
    {0},
};

static int failure(const struct error *error)
{
    say("%s", error->text);
    return EXIT_FAILURE;
}

static char *join(const struct strings *words)
{
    char *line = xstrdup("");

    for (size_t i = 0; i < words->count; i++) {
        AUTO_FREE char *before = line, *quoted = text_quote(words->items[i]);

        line = xasprintf("%s%s%s", before, i ? " " : "", quoted);
    }
    return line;
}

static void add_line(struct strings *cells, const struct stored *stored, const char *kind,
                     uint64_t size)
{
    AUTO_FREE char *folders = join(&stored->sources), *command = join(&stored->command);

    strings_push(cells, text_escape(stored->id));
    strings_push(cells, text_escape(stored->name ?: "-"));
    strings_add(cells, kind);
    strings_push(cells, format_rough_size(size));
    strings_push(cells, format_instant(stored->began));
    strings_push(cells, text_escape(folders));
    strings_push(cells, text_escape(*command ? command : "-"));
}

static void put_entry(struct json_writer *json, const struct stored *stored, const char *kind,
                      uint64_t size)
{
    AUTO_FREE char *began = format_instant(stored->began);

    json_open_object(json, NULL);
    json_put_string(json, "id", stored->id);
    json_put_string(json, "name", stored->name);
    json_put_string(json, "kind", kind);
    json_put_integer(json, "size_bytes", (int64_t)size);
    json_put_string(json, "started", began);
    json_put_strings(json, "folders", stored->sources.items);
    json_put_strings(json, "command", stored->command.items);
    json_close_object(json);
}

/* The kept changes, newest first, and then the projects' caches. `*changes` is how many of the
 * first there are. */
static int list_all(struct store_list *list, size_t *changes, struct error *error)
{
    AUTO(store_list_free) struct store_list caches = {0};

    if (store_list(list, error) < 0 || store_list_part(&caches, CACHES_PART, error) < 0)
        return -1;
    *changes = list->count;
    list->too_new += caches.too_new;
    for (size_t i = 0; i < caches.count; i++) {
        list->items = array_grow(list->items, list->count, sizeof(*list->items));
        list->items[list->count++] = caches.items[i];
    }
    caches.count = 0;
    return 0;
}

static int run_ls(char **operands)
{
    static const bool numeric[COLUMNS] = {[SIZE_COLUMN] = true};
    AUTO(store_list_free) struct store_list list = {0};
    AUTO(strings_free) struct strings cells = {0};
    struct error error;
    size_t changes;

    (void)operands;
    if (list_all(&list, &changes, &error) < 0)
        return failure(&error);
    struct json_writer *json = json_start(list.count > 0);

    json_open_array(json, NULL);
    if (!settings.no_headings)
        cells = strings_split("ID NAME KIND SIZE STARTED FOLDER COMMAND", ' ');
    for (struct stored *each = list.items; each < list.items + list.count; each++) {
        if (!each->sources.count || !stored_lock(each, false))
            continue;
        const bool is_caches = each >= list.items + changes;
        const char *kind = is_caches ? "caches" : "changes";
        const uint64_t size = is_caches ? kept_caches_measure(each) : stored_measure(each);

        if (is_caches && !size)
            continue;
        if (settings.json)
            put_entry(json, each, kind, size);
        else if (settings.quiet)
            puts(each->id);
        else
            add_line(&cells, each, kind, size);
    }
    json_close_array(json);
    AUTO_FREE char *text = json_finish(json);

    if (settings.json)
        fputs(text, stdout);
    else if (!settings.quiet)
        table_write(stdout, &cells, numeric, COLUMNS, 0);
    if (list.too_new)
        say("%zu more need a newer sbx", list.too_new);
    return EXIT_SUCCESS;
}

static int remove_one(struct store_list *list, const char *word, struct error *error)
{
    struct stored *stored = NULL;

    if (store_list_find(list, word, &stored, error) < 0)
        return -1;
    if (!stored)
        return fail(error, "nothing is kept as '%s'; sbx-snap ls lists what is", word);
    if (!stored_lock(stored, true) || flock(stored->fd, LOCK_EX | LOCK_NB) < 0)
        return fail(error, "'%s' is in use", word);
    stored_remove(stored);
    stored_free(stored);
    return 0;
}

static int run_rm(char **operands)
{
    AUTO(store_list_free) struct store_list list = {0};
    int status = EXIT_SUCCESS;
    struct error error;
    size_t changes;

    if (list_all(&list, &changes, &error) < 0)
        return failure(&error);
    for (; *operands; operands++)
        if (remove_one(&list, *operands, &error) < 0)
            status = failure(&error);
    return status;
}

static const struct tool_command commands[] = {
    {"ls", "", "list what is kept, newest first", 0, 0, " quiet no-headings json ", .run = run_ls},
    {"rm", "NAME...", "remove what is kept of those sandboxes", 1, SIZE_MAX, "", .run = run_rm},
    {0},
};

static int run(char **argv)
{
    return cli_dispatch(&this_tool, argv, &settings);
}

static const struct option_group group = {.title = "Options", .options = options};
static const struct option_group *const groups[] = {&group, NULL};

static const struct example examples[] = {
    {"Find the id of an earlier run, for sbx-diff --sandbox", "sbx-snap ls"},
    {"Throw away all that is kept", "sbx-snap ls -q | xargs -r sbx-snap rm"},
    {0},
};

const struct tool this_tool = {
    .name = "sbx-snap",
    .synopsis = "COMMAND [OPTION]... [OPERAND]...",
    .summary = "List and remove what the store keeps: changes of --cow, and projects' caches.",
    .groups = groups,
    .commands = commands,
    .examples = examples,
    .failure_status = EXIT_FAILURE,
    .run = run,
};
