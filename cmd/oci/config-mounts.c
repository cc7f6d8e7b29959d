/* The "mounts" of a config, and their options. */
#include <sys/mount.h>

#include "base/path.h"
#include "cmd/oci/config.h"
#include "cmd/oci/values.h"

/* The longest value that fsconfig(2) accepts. */
enum { LONGEST_VALUE = 255 };

// clang-format off
static const struct field mount_fields[] = {
    A_TEXT("destination", REQUIRED), A_TEXT("type"), A_TEXT("source"), A_LIST(STRING, "options"),
    A_LIST(OBJECT, "uidMappings"), A_LIST(OBJECT, "gidMappings"), {0},
};

static const struct choice propagations[] = {
    {"private", MS_PRIVATE}, {"rprivate", MS_PRIVATE | MS_REC},
    {"slave", MS_SLAVE}, {"rslave", MS_SLAVE | MS_REC},
    {"shared", MS_SHARED}, {"rshared", MS_SHARED | MS_REC},
    {"unbindable", MS_UNBINDABLE}, {"runbindable", MS_UNBINDABLE | MS_REC}, {0},
};

/* Each option also has a recursive form, with the prefix "r". */
#define ATTRIBUTE(name, set, clear) {name, "r" name, set, clear}
#define PAIR(on, off, bit) ATTRIBUTE(on, MOUNT_ATTR_##bit, 0), ATTRIBUTE(off, 0, MOUNT_ATTR_##bit)
#define TIMES(name, mode) ATTRIBUTE(name, MOUNT_ATTR_##mode, MOUNT_ATTR__ATIME)

static const struct attribute {
    const char *name, *deep_name;
    uint64_t set, clear;
} attributes[] = {
    PAIR("ro", "rw", RDONLY), PAIR("nosuid", "suid", NOSUID), PAIR("nodev", "dev", NODEV),
    PAIR("noexec", "exec", NOEXEC), PAIR("nodiratime", "diratime", NODIRATIME),
    PAIR("nosymfollow", "symfollow", NOSYMFOLLOW), TIMES("noatime", NOATIME),
    TIMES("atime", RELATIME), TIMES("relatime", RELATIME), TIMES("nostrictatime", RELATIME),
    TIMES("strictatime", STRICTATIME), TIMES("norelatime", STRICTATIME),
};

static const char *const others[] = {"bind", "rbind", "tmpcopyup", "defaults", "silent", "loud",
                                     "copy", "nocopy"};
// clang-format on

const char *mount_option_name(size_t index)
{
    if (index < 2 * COUNT(attributes))
        return index % 2 ? attributes[index / 2].deep_name : attributes[index / 2].name;
    index -= 2 * COUNT(attributes);
    return index < COUNT(others) ? others[index] : propagations[index - COUNT(others)].name;
}

static void change(const struct attribute *attribute, uint64_t *set, uint64_t *clear)
{
    *set = (*set & ~attribute->clear) | attribute->set;
    *clear = (*clear & ~attribute->set) | attribute->clear;
}

/* Returns false for an option that is the file system's own. */
static bool take_option(struct oci_mount *mount, const char *word)
{
    for (const struct attribute *row = attributes; row < attributes + COUNT(attributes); row++) {
        bool deep = streq(word, row->deep_name);

        if (deep)
            change(row, &mount->deep_set, &mount->deep_clear);
        if (deep || streq(word, row->name)) {
            change(row, &mount->set, &mount->clear);
            return true;
        }
    }
    for (const struct choice *row = propagations; row->name; row++) {
        if (streq(word, row->name)) {
            mount->propagation = row->value;
            return true;
        }
    }
    mount->recursive |= streq(word, "rbind");
    mount->bind |= mount->recursive || streq(word, "bind");
    mount->copy_up |= streq(word, "tmpcopyup");
    for (size_t i = 0; i < COUNT(others); i++)
        if (streq(word, others[i]))
            return true;
    return false;
}

static void add_own_option(struct oci_mount *mount, const char *word)
{
    const char *equals = strchrnul(word, '='), *value = equals + (*equals != '\0');
    size_t length = strlen(value);
    bool quoted = length > 1 && *value == '"' && value[length - 1] == '"';

    strings_push(&mount->options, xstrndup(word, (size_t)(equals - word)));
    strings_push(&mount->options, xstrndup(value + quoted, length - 2 * (size_t)quoted));
}

/* The kernel ignores file system options on a bind, and callers leave in "size=" and the like. An
 * option with no value is refused, since it could be a protection, such as "idmap". */
static int check_mount(const struct json *object, const struct oci_mount *mount,
                       struct error *error)
{
    for (size_t i = 0; mount->bind && i < mount->options.count; i += 2) {
        const char *key = mount->options.items[i];

        if (!*mount->options.items[i + 1] || strstr(key, "idmap"))
            return fail_at(error, object, "sbx-oci cannot enforce the option '%.80s' on '%s'", key,
                           mount->destination);
    }
    for (size_t i = 0; !mount->bind && i < mount->options.count; i += 2)
        if (strlen(mount->options.items[i + 1]) > LONGEST_VALUE)
            return fail_at(error, object, "the option '%.80s' on '%s' is longer than %d bytes",
                           mount->options.items[i], mount->destination, LONGEST_VALUE);
    if (mount->bind ? !mount->source : !mount->type)
        return fail_at(error, object, "the mount on '%s' has no %s", mount->destination,
                       mount->bind ? "source" : "type");
    if (mount->copy_up && (mount->bind || !streq(mount->type, "tmpfs")))
        return fail_at(error, object, "only a tmpfs can have the option 'tmpcopyup'");
    return 0;
}

/* As for mount(8), an item may hold several options, and quotes protect a comma. */
static void take_options(struct oci_mount *mount, const char *text)
{
    while (*text) {
        size_t length = 0;

        for (bool quoted = false; text[length] && (quoted || text[length] != ','); length++)
            quoted ^= text[length] == '"';
        AUTO_FREE char *word = xstrndup(text, length);

        if (length && !take_option(mount, word))
            add_own_option(mount, word);
        text += length + (text[length] == ',');
    }
}

static int read_mount(const struct json *object, struct oci_mount *mount, struct error *error)
{
    const struct json *options = schema_list(object, "options");

    if (schema_check(object, mount_fields, error) < 0 ||
        values_refuse(object, (const char *[]){"uidMappings", "gidMappings", NULL}, error) < 0)
        return -1;
    mount->destination = path_join("/", value_text(object, "destination"));
    mount->type = value_text(object, "type");
    mount->source = value_text(object, "source");
    mount->bind = mount->type && streq(mount->type, "bind");
    for (size_t i = 0; i < options->count; i++)
        take_options(mount, options->items[i].text);
    return check_mount(object, mount, error);
}

int config_read_mounts(const struct json *list, struct config *config, struct error *error)
{
    config->mounts = xcalloc(list->count + 1, sizeof(*config->mounts));
    config->mount_count = list->count;
    for (size_t i = 0; i < list->count; i++)
        if (read_mount(&list->items[i], &config->mounts[i], error) < 0)
            return -1;
    return 0;
}

int config_read_propagation(const struct json *value, unsigned *flags, struct error *error)
{
    return value ? schema_choice(value, "propagation", propagations, flags, error) : 0;
}
