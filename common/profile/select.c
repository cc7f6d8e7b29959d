/* The "includes" and "excludes" of a profile's entry. */
#include "profile/profile.h"

#include <linux/capability.h>
#include <sys/utsname.h>

#include "base/schema.h"
#include "base/strings.h"

// clang-format off
#define CAP(name) {"CAP_" #name, CAP_##name}

const struct choice capability_names[] = {
    CAP(CHOWN), CAP(DAC_OVERRIDE), CAP(DAC_READ_SEARCH), CAP(FOWNER), CAP(FSETID), CAP(KILL),
    CAP(SETGID), CAP(SETUID), CAP(SETPCAP), CAP(LINUX_IMMUTABLE), CAP(NET_BIND_SERVICE),
    CAP(NET_BROADCAST), CAP(NET_ADMIN), CAP(NET_RAW), CAP(IPC_LOCK), CAP(IPC_OWNER),
    CAP(SYS_MODULE), CAP(SYS_RAWIO), CAP(SYS_CHROOT), CAP(SYS_PTRACE), CAP(SYS_PACCT),
    CAP(SYS_ADMIN), CAP(SYS_BOOT), CAP(SYS_NICE), CAP(SYS_RESOURCE), CAP(SYS_TIME),
    CAP(SYS_TTY_CONFIG), CAP(MKNOD), CAP(LEASE), CAP(AUDIT_WRITE), CAP(AUDIT_CONTROL), CAP(SETFCAP),
    CAP(MAC_OVERRIDE), CAP(MAC_ADMIN), CAP(SYSLOG), CAP(WAKE_ALARM), CAP(BLOCK_SUSPEND),
    CAP(AUDIT_READ), CAP(PERFMON), CAP(BPF), CAP(CHECKPOINT_RESTORE), {0},
};

/* As Docker and Podman spell them. Those that sbx does not run on need no number. */
static const struct choice architectures[] = {
    {"amd64", SCMP_ARCH_X86_64}, {"arm64", SCMP_ARCH_AARCH64}, {"386", 0}, {"arm", 0},
    {"loong64", 0}, {"loongarch64", 0}, {"mips", 0}, {"mips3l64n32", 0}, {"mips64", 0},
    {"mips64le", 0}, {"mips64n32", 0}, {"mipsel", 0}, {"mipsel64", 0}, {"mipsel64n32", 0},
    {"mipsle", 0}, {"ppc", 0}, {"ppc64", 0}, {"ppc64le", 0}, {"riscv64", 0}, {"s390", 0},
    {"s390x", 0}, {"x32", 0}, {"x86", 0}, {0},
};
// clang-format on

static const struct field selector_fields[] = {
    {"arches", JSON_ARRAY, JSON_STRING, false},
    {"caps", JSON_ARRAY, JSON_STRING, false},
    {.key = "minKernel", .type = JSON_STRING},
    {0},
};

/* An entry needs all that it includes, and none of what it excludes. */
struct matches {
    bool all, any;
};

static void add_match(struct matches *matches, bool match)
{
    matches->all &= match;
    matches->any |= match;
}

static int match_architectures(const struct json *names, struct matches *matches,
                               struct error *error)
{
    bool native = false;
    uint32_t token;

    for (size_t i = 0; i < names->count; i++) {
        if (schema_choice(&names->items[i], "architecture", architectures, &token, error) < 0)
            return -1;
        native |= token == NATIVE_ARCHITECTURE;
    }
    if (names->count > 0)
        add_match(matches, native);
    return 0;
}

static int match_capabilities(const struct json *names, uint64_t capabilities,
                              struct matches *matches, struct error *error)
{
    uint32_t bit;

    for (size_t i = 0; i < names->count; i++) {
        if (schema_choice(&names->items[i], "capability", capability_names, &bit, error) < 0)
            return -1;
        add_match(matches, capabilities >> bit & 1);
    }
    return 0;
}

/* The length of the MAJOR.MINOR that `text` starts with, or 0. */
static size_t version_length(const char *text)
{
    size_t major = strspn(text, "0123456789");
    size_t minor = major && text[major] == '.' ? strspn(text + major + 1, "0123456789") : 0;

    return minor ? major + 1 + minor : 0;
}

static int match_kernel(const struct json *minimum, struct matches *matches, struct error *error)
{
    struct utsname host;

    if (!minimum)
        return 0;
    if (minimum->text[version_length(minimum->text)])
        return fail_at(error, minimum, "expected a version such as 5.10, not '%.80s'",
                       minimum->text);
    uname(&host);
    add_match(matches, strverscmp(host.release, minimum->text) >= 0);
    return 0;
}

static int match(const struct json *selector, uint64_t capabilities, struct matches *matches,
                 struct error *error)
{
    *matches = (struct matches){.all = true};
    if (!selector)
        return 0;
    if (schema_check(selector, selector_fields, error) < 0 ||
        match_architectures(schema_list(selector, "arches"), matches, error) < 0 ||
        match_capabilities(schema_list(selector, "caps"), capabilities, matches, error) < 0)
        return -1;
    return match_kernel(schema_member(selector, "minKernel"), matches, error);
}

int profile_selects(const struct json *entry, uint64_t capabilities, struct error *error)
{
    struct matches included, excluded;

    if (match(schema_member(entry, "includes"), capabilities, &included, error) < 0 ||
        match(schema_member(entry, "excludes"), capabilities, &excluded, error) < 0)
        return -1;
    return included.all && !excluded.any;
}
