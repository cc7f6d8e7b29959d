#include "cmd/oci/device-rules.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "cmd/oci/namespaces.h"
#include "cmd/oci/values.h"

/* In the order of their bits. */
#define ACCESS_LETTERS "mrw"
enum { ALL_ACCESS = BPF_DEVCG_ACC_MKNOD | BPF_DEVCG_ACC_READ | BPF_DEVCG_ACC_WRITE };

// clang-format off
static const struct field rule_fields[] = {
    A_FLAG("allow", REQUIRED), A_TEXT("type"), A_NUMBER("major"), A_NUMBER("minor"),
    A_TEXT("access"), {0},
};

static const struct choice types[] = {{"a", 'a'}, {"b", 'b'}, {"c", 'c'}, {0}};

/* null, zero, full, random, urandom, tty, ptmx and the terminals */
static const int64_t usual[][2] = {
    {1, 3}, {1, 5}, {1, 7}, {1, 8}, {1, 9}, {5, 0}, {5, 2}, {136, ANY_NUMBER},
};
// clang-format on

static bool is_blanket(const struct device_rule *rule)
{
    return rule->type == 'a' && rule->major < 0 && rule->minor < 0 && rule->access == ALL_ACCESS;
}

static void add(struct device_rules *rules, struct device_rule rule)
{
    if (is_blanket(&rule)) {
        free(take_pointer(&rules->items));
        rules->count = 0;
    } else if (rule.type == 'a') {
        /* v1 would take type 'a' for a rule on all devices, so split it in two. */
        rule.type = 'b';
        add(rules, rule);
        rule.type = 'c';
    }
    rules->items = array_grow(rules->items, rules->count, sizeof(rule));
    rules->items[rules->count++] = rule;
}

void device_rules_allow(struct device_rules *rules, int64_t major, int64_t minor)
{
    add(rules, (struct device_rule){major, minor, 'c', ALL_ACCESS, true});
}

static int read_rule(struct device_rules *rules, const struct json *object, struct error *error)
{
    struct device_rule rule = {ANY_NUMBER, ANY_NUMBER, .allow = value_flag(object, "allow")};
    const struct json *name = schema_member(object, "type");
    uint32_t type = 'a';

    if (schema_check(object, rule_fields, error) < 0 ||
        (name && schema_choice(name, "type", types, &type, error) < 0) ||
        value_signed(schema_member(object, "major"), &rule.major, error) < 0 ||
        value_signed(schema_member(object, "minor"), &rule.minor, error) < 0)
        return -1;
    const char *access = value_text(object, "access") ?: ACCESS_LETTERS;

    if (access[strspn(access, ACCESS_LETTERS)])
        return fail_at(error, object, "the access '%.80s' is not made of r, w and m", access);
    if (rule.major < ANY_NUMBER || rule.minor < ANY_NUMBER || rule.major > INT32_MAX ||
        rule.minor > INT32_MAX)
        return fail_at(error, object, "no device has such a number");
    for (unsigned bit = 0; ACCESS_LETTERS[bit]; bit++)
        rule.access |= strchr(access, ACCESS_LETTERS[bit]) ? 1U << bit : 0;
    rule.type = (char)type;
    rules->asked = !rule.allow || (rules->asked && !is_blanket(&rule));
    add(rules, rule);
    return 0;
}

int device_rules_read(struct device_rules *rules, const struct json *list, struct error *error)
{
    *rules = (struct device_rules){0};
    add(rules, (struct device_rule){ANY_NUMBER, ANY_NUMBER, 'a', ALL_ACCESS, false});
    for (size_t i = 0; i < list->count; i++)
        if (read_rule(rules, &list->items[i], error) < 0)
            return -1;
    /* Allow mknod, which opens nothing. The config's devices and some packages need it. */
    add(rules, (struct device_rule){ANY_NUMBER, ANY_NUMBER, 'a', BPF_DEVCG_ACC_MKNOD, true});
    for (size_t i = 0; i < COUNT(usual); i++)
        device_rules_allow(rules, usual[i][0], usual[i][1]);
    return 0;
}

static bool same_devices(const struct device_rule *a, const struct device_rule *b)
{
    return a->type == b->type && a->major == b->major && a->minor == b->minor;
}

bool device_rules_equal(const struct device_rules *a, const struct device_rules *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (!same_devices(&a->items[i], &b->items[i]) || a->items[i].allow != b->items[i].allow ||
            a->items[i].access != b->items[i].access)
            return false;
    return a->count == b->count;
}

static bool overlap(const struct device_rule *a, const struct device_rule *b)
{
    return a->type == b->type && a->access & b->access &&
           (a->major < 0 || b->major < 0 || a->major == b->major) &&
           (a->minor < 0 || b->minor < 0 || a->minor == b->minor);
}

/* v1 stores exceptions to the first rule, and silently ignores a partial removal of one. */
static bool fits_v1(const struct device_rules *rules, size_t index)
{
    const struct device_rule *rule = &rules->items[index];

    for (size_t i = 1; i < index && !rule->allow && !rules->items[0].allow; i++) {
        const struct device_rule *earlier = &rules->items[i];

        if (earlier->allow && overlap(earlier, rule) && !same_devices(earlier, rule))
            return false;
    }
    return true;
}

static char *spell_rule(const struct device_rule *rule)
{
    AUTO_FREE char *high = rule->major < 0 ? xstrdup("*") : xasprintf("%d", (int)rule->major);
    AUTO_FREE char *low = rule->minor < 0 ? xstrdup("*") : xasprintf("%d", (int)rule->minor);
    char access[sizeof(ACCESS_LETTERS)] = "";

    for (size_t bit = 0, length = 0; ACCESS_LETTERS[bit]; bit++)
        if (rule->access >> bit & 1)
            access[length++] = ACCESS_LETTERS[bit];
    return xasprintf("%c %s:%s %s", rule->type, high, low, access);
}

static int write_lists(const struct device_rules *rules, const char *folder, struct error *error)
{
    for (size_t i = 0; i < rules->count; i++) {
        const struct device_rule *rule = &rules->items[i];
        AUTO_FREE char *text = spell_rule(rule);

        if (!fits_v1(rules, i))
            return fail(error, "cgroup v1 cannot deny '%s' after a wider rule has allowed it",
                        text);
        if (write_control(folder, rule->allow ? "devices.allow" : "devices.deny", text) < 0)
            return fail_errno(error, "the cgroup '%s' refuses '%s'", folder, text);
    }
    return 0;
}

/* BPF registers. ACCESS holds the kinds of access that no later rule has allowed. */
enum { RESULT, CONTEXT, TYPE, ACCESS, MAJOR, MINOR };
enum { RULE_LENGTH = 7, FRAME_LENGTH = 8 };

#define STEP(...) (*at++ = (struct bpf_insn){__VA_ARGS__})
#define LOAD_WORD(to, member)                                                                      \
    STEP(BPF_LDX | BPF_MEM | BPF_W, to, CONTEXT, offsetof(struct bpf_cgroup_dev_ctx, member), 0)

static struct bpf_insn *put_verdict(struct bpf_insn *at, bool allow)
{
    STEP(BPF_ALU64 | BPF_MOV, RESULT, 0, 0, allow);
    STEP(BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
    return at;
}

static struct bpf_insn *put_rule(struct bpf_insn *at, const struct device_rule *rule)
{
    const int64_t wanted[] = {rule->type == 'b' ? BPF_DEVCG_DEV_BLOCK : BPF_DEVCG_DEV_CHAR,
                              rule->major, rule->minor};
    const uint8_t registers[] = {TYPE, MAJOR, MINOR};
    int16_t left = (int16_t)(RULE_LENGTH - (rule->major < 0) - (rule->minor < 0));

    for (size_t i = 0; i < COUNT(wanted); i++)
        if (wanted[i] >= 0)
            STEP(BPF_JMP | BPF_JNE, registers[i], 0, --left, (int32_t)wanted[i]);
    if (rule->allow) {
        STEP(BPF_ALU64 | BPF_AND, ACCESS, 0, 0, (int32_t)(ALL_ACCESS & ~rule->access));
        STEP(BPF_JMP | BPF_JNE, ACCESS, 0, 2, 0);
    } else {
        STEP(BPF_JMP | BPF_JSET, ACCESS, 0, 1, (int32_t)rule->access);
        STEP(BPF_JMP | BPF_JA, 0, 0, 2, 0);
    }
    return put_verdict(at, rule->allow);
}

static int load_program(const struct device_rules *rules)
{
    AUTO_FREE struct bpf_insn *code =
        xcalloc(rules->count * RULE_LENGTH + FRAME_LENGTH, sizeof(*code));
    struct bpf_insn *at = code;
    union bpf_attr request;

    LOAD_WORD(TYPE, access_type);
    STEP(BPF_ALU64 | BPF_AND, TYPE, 0, 0, 0xffff);
    LOAD_WORD(ACCESS, access_type);
    STEP(BPF_ALU64 | BPF_RSH, ACCESS, 0, 0, 16);
    LOAD_WORD(MAJOR, major);
    LOAD_WORD(MINOR, minor);
    for (size_t i = rules->count; --i > 0;)
        at = put_rule(at, &rules->items[i]);
    at = put_verdict(at, rules->items[0].allow);

    memset(&request, 0, sizeof(request));
    request.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
    request.insns = (uintptr_t)code;
    request.insn_cnt = (uint32_t)(at - code);
    request.license = (uintptr_t) "";
    return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request));
}

static int attach_program(const struct device_rules *rules, const char *folder, struct error *error)
{
    AUTO_CLOSE int cgroup = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int program = cgroup < 0 ? -1 : load_program(rules);
    union bpf_attr request;

    memset(&request, 0, sizeof(request));
    request.target_fd = (uint32_t)cgroup;
    request.attach_bpf_fd = (uint32_t)program;
    request.attach_type = BPF_CGROUP_DEVICE;
    /* A program attached to a child cgroup then adds to this one, and cannot replace it. */
    request.attach_flags = BPF_F_ALLOW_MULTI;
    if (program < 0 || syscall(SYS_bpf, BPF_PROG_ATTACH, &request, sizeof(request)) < 0)
        return fail_errno(error, "cannot attach a BPF program to '%s'", folder);
    return 0;
}

int device_rules_apply(const struct device_rules *rules, const struct groups *groups,
                       struct error *error)
{
    const struct cgroup_place *place = groups_find(groups, "devices");

    if ((rules->items[0].allow && !rules->asked) || !is_host_root())
        return 0;
    if (!place)
        fail(error, "the container has no cgroup");
    else if ((place->unified ? attach_program : write_lists)(rules, place->folder, error) == 0)
        return 0;
    return rules->asked ? error_context(error, "cannot enforce the device rules") : 0;
}
