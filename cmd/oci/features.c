#include "cmd/oci/features.h"

#include "base/json-write.h"
#include "cmd/oci/config.h"
#include "profile/profile.h"

static void put_choices(struct json_writer *writer, const char *key, const struct choice *choices)
{
    json_open_array(writer, key);
    for (; choices->name; choices++)
        if (!streq(choices->name, "SCMP_ACT_NOTIFY"))
            json_put_string(writer, NULL, choices->name);
    json_close_array(writer);
}

static void put_switch(struct json_writer *writer, const char *key, bool enabled)
{
    json_open_object(writer, key);
    json_put_bool(writer, "enabled", enabled);
    json_close_object(writer);
}

static void put_seccomp(struct json_writer *writer)
{
#ifdef __x86_64__
    const char *native = "SCMP_ARCH_X86_64";
#else
    const char *native = "SCMP_ARCH_AARCH64";
#endif

    json_open_object(writer, "seccomp");
    json_put_bool(writer, "enabled", true);
    put_choices(writer, "actions", profile_actions);
    put_choices(writer, "operators", profile_operators);
    put_choices(writer, "archs", (struct choice[]){{.name = native}, {0}});
    put_choices(writer, "knownFlags", profile_flags);
    put_choices(writer, "supportedFlags", profile_flags);
    json_close_object(writer);
}

static void put_linux(struct json_writer *writer)
{
#ifdef HAVE_SYSTEMD
    const bool has_systemd = true;
#else
    const bool has_systemd = false;
#endif

    json_open_object(writer, "linux");
    put_choices(writer, "namespaces", namespace_types);
    put_choices(writer, "capabilities", capability_names);
    json_open_object(writer, "cgroup");
    json_put_bool(writer, "v1", true);
    json_put_bool(writer, "v2", true);
    json_put_bool(writer, "systemd", has_systemd);
    json_put_bool(writer, "systemdUser", has_systemd);
    json_put_bool(writer, "rdma", false);
    json_close_object(writer);
    put_seccomp(writer);
    put_switch(writer, "apparmor", true);
    put_switch(writer, "selinux", true);
    put_switch(writer, "intelRdt", false);
    json_open_object(writer, "mountExtensions");
    put_switch(writer, "idmap", false);
    json_close_object(writer);
    json_close_object(writer);
}

char *features_describe(void)
{
    struct json_writer *writer = json_start(true);

    json_open_object(writer, NULL);
    json_put_string(writer, "ociVersionMin", "1.0.0");
    json_put_string(writer, "ociVersionMax", OCI_VERSION);
    json_open_array(writer, "hooks");
    for (const struct field *stage = hook_stages; stage->key; stage++)
        json_put_string(writer, NULL, stage->key);
    json_close_array(writer);
    json_open_array(writer, "mountOptions");
    for (size_t i = 0; mount_option_name(i); i++)
        json_put_string(writer, NULL, mount_option_name(i));
    json_close_array(writer);
    put_linux(writer);
    json_open_object(writer, "annotations");
    json_put_string(writer, "sbx.version", PACKAGE_VERSION);
    json_close_object(writer);
    json_close_object(writer);
    return json_finish(writer);
}
