/* The "process" of a config, which is also the file of `exec --process`. */
#include "cmd/oci/config.h"
#include "cmd/oci/values.h"
#include "profile/profile.h"

// clang-format off
static const struct field process_fields[] = {
    A_FLAG("terminal"), AN_OBJECT("consoleSize"), AN_OBJECT("user"), A_LIST(STRING, "args"),
    A_LIST(STRING, "env"), A_TEXT("cwd", REQUIRED), AN_OBJECT("capabilities"),
    A_LIST(OBJECT, "rlimits"), A_FLAG("noNewPrivileges"), A_TEXT("apparmorProfile"),
    A_NUMBER("oomScoreAdj"), A_TEXT("selinuxLabel"), AN_OBJECT("scheduler"),
    AN_OBJECT("ioPriority"), AN_OBJECT("execCPUAffinity"), A_TEXT("commandLine"), {0},
};

static const char *const refused[] = {
    "scheduler", "ioPriority", "execCPUAffinity", "commandLine", NULL,
};

/* "username" is for Windows, but containerd leaves it in. */
static const struct field user_fields[] = {
    A_NUMBER("uid"), A_NUMBER("gid"), A_NUMBER("umask"), A_LIST(NUMBER, "additionalGids"),
    A_TEXT("username"), {0},
};

static const struct field size_fields[] = {A_NUMBER("height"), A_NUMBER("width"), {0}};

static const struct field capability_fields[] = {
    A_LIST(STRING, "bounding"), A_LIST(STRING, "permitted"), A_LIST(STRING, "effective"),
    A_LIST(STRING, "inheritable"), A_LIST(STRING, "ambient"), {0},
};

static const struct field limit_fields[] = {
    A_TEXT("type", REQUIRED), A_NUMBER("soft", REQUIRED), A_NUMBER("hard", REQUIRED), {0},
};

#define LIMIT(name) {"RLIMIT_" #name, RLIMIT_##name}

static const struct choice limit_names[] = {
    LIMIT(NOFILE), LIMIT(AS), LIMIT(CORE), LIMIT(CPU), LIMIT(DATA), LIMIT(FSIZE), LIMIT(LOCKS),
    LIMIT(MEMLOCK), LIMIT(MSGQUEUE), LIMIT(NICE), LIMIT(NPROC), LIMIT(RSS), LIMIT(RTPRIO),
    LIMIT(RTTIME), LIMIT(SIGPENDING), LIMIT(STACK), {0},
};
// clang-format on

const char *config_limit_name(unsigned resource)
{
    const struct choice *row = limit_names;

    while (row->name && row->value != resource)
        row++;
    return row->name;
}

static int read_user(const struct json *object, struct oci_process *process, struct error *error)
{
    const struct json *groups = schema_list(object, "additionalGids");
    uint64_t mask = 022;

    process->uid = process->gid = 0;
    if (values_check(object, user_fields, error) < 0 ||
        value_id(schema_member(object, "uid"), &process->uid, error) < 0 ||
        value_id(schema_member(object, "gid"), &process->gid, error) < 0 ||
        schema_number(schema_member(object, "umask"), 0777, &mask, error) < 0)
        return -1;
    process->umask = (mode_t)mask;
    process->groups = xcalloc(groups->count + 1, sizeof(gid_t));
    process->group_count = groups->count;
    for (size_t i = 0; i < groups->count; i++)
        if (value_id(&groups->items[i], &process->groups[i], error) < 0)
            return -1;
    return 0;
}

static int read_size(const struct json *object, struct winsize *size, struct error *error)
{
    uint64_t rows = 0, columns = 0;

    if (values_check(object, size_fields, error) < 0 ||
        schema_number(schema_member(object, "height"), UINT16_MAX, &rows, error) < 0 ||
        schema_number(schema_member(object, "width"), UINT16_MAX, &columns, error) < 0)
        return -1;
    *size = (struct winsize){.ws_row = (uint16_t)rows, .ws_col = (uint16_t)columns};
    return 0;
}

static int read_capabilities(const struct json *object, struct capabilities *sets,
                             struct error *error)
{
    uint64_t masks[COUNT(capability_fields) - 1] = {0};
    uint32_t bit;

    if (!object || schema_check(object, capability_fields, error) < 0)
        return object ? -1 : 0;
    for (size_t set = 0; set < COUNT(masks); set++) {
        const struct json *names = schema_list(object, capability_fields[set].key);

        for (size_t i = 0; i < names->count; i++) {
            if (schema_choice(&names->items[i], "capability", capability_names, &bit, error) < 0)
                return -1;
            masks[set] |= UINT64_C(1) << bit;
        }
    }
    *sets = (struct capabilities){masks[0], masks[1], masks[2], masks[3], masks[4]};
    return 0;
}

static int read_limits(const struct json *list, struct oci_process *process, struct error *error)
{
    unsigned seen = 0;

    for (size_t i = 0; i < list->count; i++) {
        const struct json *limit = &list->items[i], *type = schema_member(limit, "type");
        uint64_t soft, hard;
        uint32_t resource;

        if (schema_check(limit, limit_fields, error) < 0 ||
            schema_choice(type, "limit", limit_names, &resource, error) < 0 ||
            schema_number(schema_member(limit, "hard"), UINT64_MAX, &hard, error) < 0 ||
            schema_number(schema_member(limit, "soft"), hard, &soft, error) < 0)
            return -1;
        if (seen >> resource & 1)
            return fail_at(error, type, "%s is given twice", type->text);
        seen |= 1U << resource;
        process->limits[resource] = (struct rlimit){soft, hard};
    }
    process->limited |= seen;
    return 0;
}

static int read_command(const struct json *object, struct oci_process *process, struct error *error)
{
    const struct json *variables = schema_list(object, "env");

    process->arguments = value_strings(object, "args");
    if (!process->arguments.count || !*process->arguments.items[0])
        return fail_at(error, object, "'args' names no command");
    process->environment = (struct strings){0};
    for (size_t i = 0; i < variables->count; i++) {
        const struct json *variable = &variables->items[i];

        if (*variable->text == '=' || !strchr(variable->text, '='))
            return fail_at(error, variable, "'%.80s' in 'env' is not NAME=VALUE", variable->text);
        strings_set(&process->environment, variable->text);
    }
    process->cwd = value_text(object, "cwd");
    return value_check_path(schema_member(object, "cwd"), error);
}

int config_read_process(const struct json *object, struct oci_process *process, struct error *error)
{
    if (schema_check(object, process_fields, error) < 0 ||
        values_refuse(object, refused, error) < 0 || read_command(object, process, error) < 0 ||
        read_user(schema_member(object, "user"), process, error) < 0 ||
        read_size(schema_member(object, "consoleSize"), &process->size, error) < 0 ||
        read_limits(schema_list(object, "rlimits"), process, error) < 0)
        return -1;
    process->terminal = value_flag(object, "terminal");
    process->no_new_privileges |= value_flag(object, "noNewPrivileges");
    process->apparmor = value_text(object, "apparmorProfile") ?: process->apparmor;
    process->selinux = value_text(object, "selinuxLabel") ?: process->selinux;
    process->oom_score = value_text(object, "oomScoreAdj") ?: process->oom_score;
    return read_capabilities(schema_member(object, "capabilities"), &process->capabilities, error);
}
