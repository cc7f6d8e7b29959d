/* A container's config.json. Its readers keep what they allocate, so leaks are not looked for. */
#include <stdlib.h>

#include "../fuzz.h"
#include "cmd/oci/config.h"
#include "cmd/oci/device-rules.h"
#include "cmd/oci/resources.h"

static void check_resources(const struct json *object)
{
    struct device_rules rules = {0};
    struct resources resources;
    struct error error;

    /* Each is opened in the container's cgroup. */
    if (resources_read(&resources, object, &error) == 0) {
        for (size_t i = 0; i < resources.count; i++) {
            require(!strchr(resources.items[i].v1.file ?: "", '/'));
            require(!strchr(resources.items[i].v2.file ?: "", '/'));
        }
        if (device_rules_read(&rules, schema_list(object, "devices"), &error) == 0)
            require(rules.count && rules.items[0].type == 'a');
    }
    free(resources.items);
    free(rules.items);
}

static void run(const char *data, size_t size)
{
    struct config config;
    struct error error;

    scratch_write("config.json", data, size);
    if (config_load(&config, "config.json", &error) == 0) {
        require(config.root && config.process.arguments.count && *config.process.cwd == '/');
        require(!(config.fresh & config.joined));
        for (size_t i = 0; i < config.mount_count; i++)
            require(*config.mounts[i].destination == '/');
        config_check_scope(&config, &error);
        check_resources(config.resources);
    }
    /* The bulk of it, so that a long run fits in memory. */
    json_free((struct json **)&config.document);
    strings_free(&config.process.arguments);
    strings_free(&config.process.environment);
    free(config.text);
    free(config.mounts);
}

const struct target config_target = {.name = "config", .run = run, .is_json = true};
