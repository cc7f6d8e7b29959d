#include "cmd/oci/config.h"

#include "base/document.h"
#include "base/path.h"
#include "cmd/oci/values.h"

// clang-format off
static const struct field config_fields[] = {
    A_TEXT("ociVersion", REQUIRED), AN_OBJECT("process", REQUIRED), AN_OBJECT("root", REQUIRED),
    A_TEXT("hostname"), A_TEXT("domainname"), A_LIST(OBJECT, "mounts"), AN_OBJECT("hooks"),
    AN_OBJECT("annotations"), AN_OBJECT("linux"), {0},
};

static const struct field root_fields[] = {A_TEXT("path", REQUIRED), A_FLAG("readonly"), {0}};

/* In the order of enum hook_stage. */
const struct field hook_stages[] = {
    A_LIST(OBJECT, "prestart"), A_LIST(OBJECT, "createRuntime"), A_LIST(OBJECT, "createContainer"),
    A_LIST(OBJECT, "startContainer"), A_LIST(OBJECT, "poststart"), A_LIST(OBJECT, "poststop"), {0},
};

static const struct field hook_fields[] = {
    A_TEXT("path", REQUIRED), A_LIST(STRING, "args"), A_LIST(STRING, "env"), A_NUMBER("timeout"),
    {0},
};

static const struct choice tiers[] = {
    {"process", TIER_PROCESS}, {"gvisor", TIER_GVISOR}, {"vm", TIER_VM}, {"wasm", TIER_WASM}, {0},
};
// clang-format on

static int check_hook(const struct json *hook, struct error *error)
{
    uint32_t seconds = 1;

    if (schema_check(hook, hook_fields, error) < 0 ||
        value_check_path(schema_member(hook, "path"), error) < 0 ||
        value_id(schema_member(hook, "timeout"), &seconds, error) < 0)
        return -1;
    return seconds ? 0 : fail_at(error, hook, "a hook's timeout must be above 0");
}

static int read_hooks(const struct json *object, struct config *config, struct error *error)
{
    if (values_check(object, hook_stages, error) < 0)
        return -1;
    for (size_t stage = 0; stage < HOOK_STAGES; stage++) {
        config->hooks[stage] = schema_list(object, hook_stages[stage].key);
        for (size_t i = 0; i < config->hooks[stage]->count; i++)
            if (check_hook(&config->hooks[stage]->items[i], error) < 0)
                return -1;
    }
    return 0;
}

static int read_annotations(const struct json *object, struct config *config, struct error *error)
{
    const struct json *name = json_member(object, "sbx.tier");
    uint32_t tier = TIER_PROCESS;

    if (values_check_map(object, error) < 0 ||
        (name && schema_choice(name, "tier", tiers, &tier, error) < 0))
        return -1;
    config->annotations = object;
    /* A pod's pause container only holds its namespaces, and containerd marks it with an
     * annotation. Podman and CRI-O, which name themselves, may have copied that from the image. */
    bool is_pause =
        streq(value_text(object, "io.kubernetes.cri.container-type") ?: "", "sandbox") &&
        !json_member(object, "io.container.manager");

    config->tier = is_pause ? TIER_PROCESS : tier;
    return 0;
}

/* The specification says to ignore unknown keys. Below the top level, such a key is more likely a
 * misspelt or newer security setting, so there it is refused. */
static int read_document(const struct json *document, struct config *config, struct error *error)
{
    const struct json *root = schema_member(document, "root");
    const struct json *version = schema_member(document, "ociVersion");

    if (schema_check_known(document, config_fields, error) < 0)
        return -1;
    if (!after_prefix(version->text, "1."))
        return fail_at(error, version, "expected version 1.x, not '%.80s'", version->text);
    if (values_refuse(document, (const char *[]){"vm", "windows", NULL}, error) < 0 ||
        schema_check(root, root_fields, error) < 0 ||
        config_read_process(schema_member(document, "process"), &config->process, error) < 0 ||
        config_read_linux(schema_member(document, "linux"), config, error) < 0 ||
        config_read_mounts(schema_list(document, "mounts"), config, error) < 0 ||
        read_hooks(schema_member(document, "hooks"), config, error) < 0 ||
        read_annotations(schema_member(document, "annotations"), config, error) < 0)
        return -1;
    config->root = value_text(root, "path");
    config->read_only = value_flag(root, "readonly");
    config->hostname = value_text(document, "hostname");
    config->domainname = value_text(document, "domainname");
    return 0;
}

int config_load(struct config *config, const char *path, struct error *error)
{
    *config = (struct config){.text = document_load(path, CONFIG_LIMIT, error)};
    if (!config->text)
        return -1;
    config->document = json_parse(config->text, strlen(config->text), error);
    if (!config->document || read_document(config->document, config, error) < 0)
        return error_context(error, "%s", path);
    return 0;
}

const char *config_annotation(const struct config *config, const char *name)
{
    return value_text(config->annotations, name);
}

bool config_leaves_out(const struct config *config, const char *path)
{
    return config->tier != TIER_PROCESS &&
           (path_under(path, "/dev") || path_under(path, "/proc") || path_under(path, "/sys"));
}
