#include <stdlib.h>
#include <sys/stat.h>

#include "base/document.h"
#include "base/nearest.h"
#include "base/path.h"
#include "base/units.h"
#include "cli/parse.h"
#include "cli/table.h"
#include "policy/file.h"
#include "policy/options.h"

struct loader {
    const struct cli_option **options;
    const char *folder;
    struct policy *policy;
    struct policy_inputs *inputs;
};

static char *folder_of(const char *path)
{
    struct stat status;

    if (streq(path, "/dev/stdin") || path_under(path, "/dev/fd") ||
        path_under(path, "/proc/self/fd") || stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    return xasprintf("%.*s.", (int)(path_name(path) - path), path);
}

static int check_version(const struct json *version, struct error *error)
{
    uint64_t number;

    if (!version)
        return 0;
    if (version->type != JSON_NUMBER || parse_count(version->text, &number, error) < 0 || !number)
        return fail(error, "line %u: 'version' must be the number %d", version->line,
                    POLICY_VERSION);
    if (number > POLICY_VERSION)
        return fail(error, "line %u: version %s needs a newer sbx; this one reads version %d",
                    version->line, version->text, POLICY_VERSION);
    return 0;
}

static void refuse_key(const struct loader *loader, const char *key, struct error *error)
{
    AUTO(strings_free) struct strings known = {0};

    strings_add(&known, "version");
    for (const struct cli_option **option = loader->options; *option; option++)
        if (is_policy_key(*option))
            strings_add(&known, (*option)->name);
    fail(error, "unknown key '%s'", key);
    if (!suggest_nearest(error, key + strspn(key, "-"), &known, ""))
        error_remedy(error, "the keys are the long options in --help");
}

static const struct cli_option *find_key(const struct loader *loader, const char *key,
                                         struct error *error)
{
    const struct cli_option **option = loader->options;

    while (*option && !((*option)->name && streq((*option)->name, key)))
        option++;
    if (!*option)
        refuse_key(loader, key, error);
    else if (!is_policy_key(*option))
        fail(error, "'%s' works only on the command line", key);
    else
        return *option;
    return NULL;
}

static int check_type(const struct cli_option *option, const struct json *value,
                      struct error *error)
{
    const char *wanted = "a string";
    bool right = value->type == JSON_STRING;

    if (!option->argument) {
        wanted = "true or false";
        right = value->type == JSON_BOOL;
    } else if (option->type->numeric) {
        wanted = "a number or a string";
        right = right || value->type == JSON_NUMBER;
    }
    return right ? 0 : fail(error, "expected %s, not %s", wanted, json_type_name(value->type));
}

/* A path may be written as {"path": PATH, "optional": true}. */
static int read_path_object(const struct json *object, struct argument *argument,
                            struct error *error)
{
    const struct json *path = json_member(object, "path");
    const struct json *optional = json_member(object, "optional");

    if (!path || path->type != JSON_STRING || (optional && optional->type != JSON_BOOL) ||
        object->count != (optional ? 2 : 1))
        return fail(error, "expected a string, or {\"path\": \"PATH\", \"optional\": true}");
    argument->text = path->text;
    argument->optional = optional && optional->boolean;
    return 0;
}

static int apply_value(const struct loader *loader, const struct cli_option *option,
                       const struct json *value, struct error *error)
{
    struct argument argument = {
        .option = option,
        .text = value->text,
        .folder = loader->folder,
        .negated = value->type == JSON_BOOL && !value->boolean,
        .inputs = loader->inputs,
    };
    int result = option->type->optional && value->type == JSON_OBJECT
                     ? read_path_object(value, &argument, error)
                     : check_type(option, value, error);

    if (result < 0 || argument_apply(&argument, loader->policy, error) < 0)
        return error_context(error, "line %u: '%s'", value->line, option->name);
    return 0;
}

static int apply_list(const struct loader *loader, const struct cli_option *option,
                      const struct json *list, struct error *error)
{
    if (list->type != JSON_ARRAY)
        return fail(error, "line %u: '%s': expected a list such as [\"%s\"], not %s", list->line,
                    option->name, option->argument, json_type_name(list->type));
    if (list->count > POLICY_MAX_ITEMS)
        return fail(error, "line %u: '%s': more than %d items", list->line, option->name,
                    POLICY_MAX_ITEMS);
    for (size_t i = 0; i < list->count; i++)
        if (apply_value(loader, option, &list->items[i], error) < 0)
            return -1;
    return 0;
}

static int apply_stage(const struct loader *loader, const struct json *root, bool early,
                       struct error *error)
{
    for (size_t i = 0; i < root->count; i++) {
        const struct json *member = &root->items[i];

        if (streq(member->key, "version"))
            continue;
        const struct cli_option *option = find_key(loader, member->key, error);

        if (!option)
            return error_context(error, "line %u", member->line);
        if (option->type->early != early)
            continue;
        if (option->type->repeatable ? apply_list(loader, option, member, error) < 0
                                     : apply_value(loader, option, member, error) < 0)
            return -1;
    }
    return 0;
}

static int read_tier(const struct json *member, enum tier *tier, struct error *error)
{
    const struct cli_option *option = kernel_options.options;
    struct policy policy = {.tier = *tier};

    while (!streq(option->name, "tier"))
        option++;
    if (member && apply_value(&(struct loader){.policy = &policy}, option, member, error) < 0)
        return -1;
    *tier = policy.tier;
    return 0;
}

int policy_read(struct policy_file *file, const char *path, enum tier *tier, struct error *error)
{
    if (!*path)
        return fail(error, "the path is empty");
    *file = (struct policy_file){.path = xstrdup(path), .folder = folder_of(path)};
    file->text = document_load(path, POLICY_MAX_BYTES, error);
    return file->text ? policy_parse(file, tier, error) : -1;
}

int policy_parse(struct policy_file *file, enum tier *tier, struct error *error)
{
    const char *path = file->path;
    const struct json *root = file->root = json_parse(file->text, strlen(file->text), error);

    if (root && root->type != JSON_OBJECT)
        return fail(error, "%s: line %u: a policy is an object, not %s", path, root->line,
                    json_type_name(root->type));
    /* The version comes first, since a newer file may well hold what is unknown here. */
    if (!root || check_version(json_member(root, "version"), error) < 0 ||
        read_tier(json_member(root, "tier"), tier, error) < 0)
        return error_context(error, "%s", path);
    return 0;
}

void policy_file_free(struct policy_file *file)
{
    free(file->path);
    free(file->folder);
    free(file->text);
    json_free(&file->root);
}

int policy_apply(const struct tool *tool, const struct policy_file *file, struct policy *policy,
                 struct error *error)
{
    AUTO_FREE const struct cli_option **options = tool_options(tool);
    struct loader loader = {options, file->folder ?: ".", policy, file->inputs};

    if (apply_stage(&loader, file->root, true, error) < 0 ||
        apply_stage(&loader, file->root, false, error) < 0)
        return error_context(error, "%s", file->path);
    return 0;
}
