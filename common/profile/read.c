/* From a profile's JSON to its rules. */
#include "profile/profile.h"

#include <errno.h>
#include <stdlib.h>

#include "base/schema.h"
#include "base/strings.h"

enum {
    MAX_ERRNO = 4094, /* the largest that libseccomp takes */
    MAX_RULES = 8192,
};

static const struct field profile_fields[] = {
    {.key = "defaultAction", .type = JSON_STRING, .required = true},
    {.key = "defaultErrnoRet", .type = JSON_NUMBER},
    {.key = "defaultErrno", .type = JSON_STRING},
    {.key = "syscalls", .type = JSON_ARRAY, .item_type = JSON_OBJECT},
    {.key = "flags", .type = JSON_ARRAY, .item_type = JSON_STRING},
    /* These two name further ABIs to let in. The jail admits only the native one. */
    {.key = "architectures", .type = JSON_ARRAY, .item_type = JSON_STRING},
    {.key = "archMap", .type = JSON_ARRAY, .item_type = JSON_OBJECT},
    {.key = "listenerPath", .type = JSON_STRING},
    {.key = "listenerMetadata", .type = JSON_STRING},
    {.key = "comment", .type = JSON_STRING},
    {0},
};

static const struct field arch_map_fields[] = {
    {.key = "architecture", .type = JSON_STRING, .required = true},
    {.key = "subArchitectures", .type = JSON_ARRAY, .item_type = JSON_STRING},
    {0},
};

static const struct field entry_fields[] = {
    {.key = "names", .type = JSON_ARRAY, .item_type = JSON_STRING},
    {.key = "name", .type = JSON_STRING},
    {.key = "action", .type = JSON_STRING, .required = true},
    {.key = "errnoRet", .type = JSON_NUMBER},
    {.key = "errno", .type = JSON_STRING},
    {.key = "args", .type = JSON_ARRAY, .item_type = JSON_OBJECT},
    {.key = "includes", .type = JSON_OBJECT},
    {.key = "excludes", .type = JSON_OBJECT},
    {.key = "comment", .type = JSON_STRING},
    {0},
};

static const struct field condition_fields[] = {
    {.key = "index", .type = JSON_NUMBER},    {.key = "value", .type = JSON_NUMBER},
    {.key = "valueTwo", .type = JSON_NUMBER}, {.key = "op", .type = JSON_STRING, .required = true},
    {.key = "comment", .type = JSON_STRING},  {0},
};

const struct choice profile_actions[] = {
    {"SCMP_ACT_ALLOW", SCMP_ACT_ALLOW},
    {"SCMP_ACT_ERRNO", SCMP_ACT_ERRNO(0)},
    {"SCMP_ACT_KILL", SCMP_ACT_KILL_THREAD},
    {"SCMP_ACT_KILL_PROCESS", SCMP_ACT_KILL_PROCESS},
    {"SCMP_ACT_KILL_THREAD", SCMP_ACT_KILL_THREAD},
    {"SCMP_ACT_LOG", SCMP_ACT_LOG},
    {"SCMP_ACT_NOTIFY", SCMP_ACT_NOTIFY},
    {"SCMP_ACT_TRACE", SCMP_ACT_TRACE(0)},
    {"SCMP_ACT_TRAP", SCMP_ACT_TRAP},
    {0},
};

const struct choice profile_operators[] = {
    {"SCMP_CMP_EQ", SCMP_CMP_EQ},
    {"SCMP_CMP_NE", SCMP_CMP_NE},
    {"SCMP_CMP_LT", SCMP_CMP_LT},
    {"SCMP_CMP_LE", SCMP_CMP_LE},
    {"SCMP_CMP_GE", SCMP_CMP_GE},
    {"SCMP_CMP_GT", SCMP_CMP_GT},
    {"SCMP_CMP_MASKED_EQ", SCMP_CMP_MASKED_EQ},
    {0},
};

const struct choice profile_flags[] = {
    {"SECCOMP_FILTER_FLAG_LOG", SECCOMP_FILTER_FLAG_LOG},
    {"SECCOMP_FILTER_FLAG_SPEC_ALLOW", SECCOMP_FILTER_FLAG_SPEC_ALLOW},
    {"SECCOMP_FILTER_FLAG_TSYNC", 0}, /* there is only one thread */
    {0},
};

static int refuse_listener(const struct json *value, struct error *error)
{
    return fail_at(error, value, "'%.80s' needs a seccomp listener, which sbx does not support",
                   value->text);
}

/* Podman's "errno" is a name or a number, in a string. */
static int read_errno_name(const struct json *name, uint64_t *number, struct error *error)
{
    if (!name)
        return 0;
    if (*name->text >= '0' && *name->text <= '9')
        return schema_number(name, MAX_ERRNO, number, error);
    for (int i = 1; i <= MAX_ERRNO; i++) {
        const char *known = strerrorname_np(i);

        if ((known && strcasecmp(known, name->text) == 0) ||
            (i == ENOTSUP && streq(name->text, "ENOTSUP"))) {
            *number = (uint64_t)i;
            return 0;
        }
    }
    return fail_at(error, name, "unknown error '%.80s'; expected one such as EPERM", name->text);
}

static int read_action(const struct json *name, const struct json *errno_number,
                       const struct json *errno_name, uint32_t *action, struct error *error)
{
    uint64_t number = EPERM;

    if (schema_choice(name, "action", profile_actions, action, error) < 0 ||
        schema_number(errno_number, MAX_ERRNO, &number, error) < 0 ||
        read_errno_name(errno_name, &number, error) < 0)
        return -1;
    if (*action == SCMP_ACT_NOTIFY)
        return refuse_listener(name, error);
    if (*action == SCMP_ACT_ERRNO(0) || *action == SCMP_ACT_TRACE(0))
        *action |= (uint32_t)number;
    return 0;
}

static int read_condition(const struct json *object, struct scmp_arg_cmp *condition,
                          struct error *error)
{
    uint64_t index = 0, first = 0, second = 0;
    uint32_t comparison;

    if (schema_check(object, condition_fields, error) < 0 ||
        schema_number(schema_member(object, "index"), CALL_ARGUMENTS - 1, &index, error) < 0 ||
        schema_number(schema_member(object, "value"), UINT64_MAX, &first, error) < 0 ||
        schema_number(schema_member(object, "valueTwo"), UINT64_MAX, &second, error) < 0 ||
        schema_choice(schema_member(object, "op"), "operator", profile_operators, &comparison,
                      error) < 0)
        return -1;
    *condition = (struct scmp_arg_cmp){(unsigned)index, comparison, first, second};
    return 0;
}

/* An entry of "syscalls", less its names. */
struct entry {
    uint32_t action;
    struct scmp_arg_cmp *conditions;
    size_t count;

    /* As in runc, all conditions must hold, unless two test the same argument: then
     * any one of them is enough. */
    bool alternatives;
};

static void entry_free(struct entry *entry)
{
    free(entry->conditions);
}

static int read_conditions(const struct json *list, struct entry *entry, struct error *error)
{
    bool tested[CALL_ARGUMENTS] = {0};

    entry->conditions = xcalloc(list->count + 1, sizeof(*entry->conditions));
    entry->count = list->count;
    for (size_t i = 0; i < list->count; i++) {
        if (read_condition(&list->items[i], &entry->conditions[i], error) < 0)
            return -1;
        entry->alternatives |= tested[entry->conditions[i].arg];
        tested[entry->conditions[i].arg] = true;
    }
    return 0;
}

static int add_rule(struct profile *profile, struct profile_rule rule,
                    const struct scmp_arg_cmp *conditions, struct error *error)
{
    if (profile->count == MAX_RULES)
        return fail_at(error, rule.name, "more than %d rules", MAX_RULES);
    profile->condition_count += rule.condition_count;
    if (profile->condition_count > MAX_CONDITIONS)
        return fail_at(error, rule.name, "more than %d conditions in 'args'", MAX_CONDITIONS);
    memcpy(rule.conditions, conditions, rule.condition_count * sizeof(*conditions));
    profile->rules = array_grow(profile->rules, profile->count, sizeof(rule));
    profile->rules[profile->count++] = rule;
    return 0;
}

static bool lets_through(uint32_t action)
{
    return action == SCMP_ACT_ALLOW || action == SCMP_ACT_LOG;
}

static int add_call(struct profile *profile, const struct json *name, const struct entry *entry,
                    struct error *error)
{
    struct profile_rule rule = {
        .name = name,
        .call = call_number(name->text),
        .action = entry->action,
        .condition_count = entry->alternatives ? 1 : (unsigned)entry->count,
    };

    if (rule.call == CALL_UNKNOWN && lets_through(profile->default_action) &&
        !lets_through(rule.action))
        return fail_at(error, name, "cannot deny the unknown system call '%.80s'", name->text);
    if (rule.call < 0)
        return 0;
    for (size_t i = 0; i < (entry->alternatives ? entry->count : 1); i++)
        if (add_rule(profile, rule, &entry->conditions[i], error) < 0)
            return -1;
    return 0;
}

static int read_entry(const struct json *object, uint64_t capabilities, struct profile *profile,
                      struct error *error)
{
    AUTO(entry_free) struct entry entry = {0};
    const struct json *name = schema_member(object, "name");
    const struct json *names = schema_list(object, "names");

    if (schema_check(object, entry_fields, error) < 0 ||
        read_action(schema_member(object, "action"), schema_member(object, "errnoRet"),
                    schema_member(object, "errno"), &entry.action, error) < 0 ||
        read_conditions(schema_list(object, "args"), &entry, error) < 0)
        return -1;
    if (name && names->count > 0)
        return fail_at(error, name, "give either 'name' or 'names', not both");
    if (!name && names->count == 0)
        return fail_at(error, object, "'names' is missing or empty");

    int selected = profile_selects(object, capabilities, error);

    if (selected <= 0)
        return selected;
    for (size_t i = 0; i < names->count; i++)
        if (add_call(profile, &names->items[i], &entry, error) < 0)
            return -1;
    return name ? add_call(profile, name, &entry, error) : 0;
}

static int read_flags(const struct json *list, struct profile *profile, struct error *error)
{
    uint32_t flag;

    for (size_t i = 0; i < list->count; i++) {
        if (streq(list->items[i].text, "SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV"))
            return refuse_listener(&list->items[i], error);
        if (schema_choice(&list->items[i], "flag", profile_flags, &flag, error) < 0)
            return -1;
        profile->flags |= flag;
    }
    return 0;
}

int profile_read(const struct json *document, uint64_t capabilities, struct profile *profile,
                 struct error *error)
{
    const struct json *entries = schema_list(document, "syscalls");
    const struct json *arch_map = schema_list(document, "archMap");
    const struct json *listener = schema_member(document, "listenerPath");

    if (schema_check(document, profile_fields, error) < 0 ||
        read_action(schema_member(document, "defaultAction"),
                    schema_member(document, "defaultErrnoRet"),
                    schema_member(document, "defaultErrno"), &profile->default_action, error) < 0 ||
        read_flags(schema_list(document, "flags"), profile, error) < 0)
        return -1;
    if (listener)
        return refuse_listener(listener, error);
    for (size_t i = 0; i < arch_map->count; i++)
        if (schema_check(&arch_map->items[i], arch_map_fields, error) < 0)
            return -1;
    for (size_t i = 0; i < entries->count; i++)
        if (read_entry(&entries->items[i], capabilities, profile, error) < 0)
            return -1;
    return 0;
}

void profile_free(struct profile *profile)
{
    free(profile->rules);
}
