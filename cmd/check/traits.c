/* The grades are judgements, ordered as sbx-security(7) and sbx-performance(7) support. They are
 * not measurements: those come from --measure. */
#include "cmd/check/advice.h"

#include "base/memory.h"

enum { EMULATED_VM = TIER_COUNT };

/* clang-format off */
static const struct traits {
    int grades[CRITERION_COUNT];
    const char *isolation, *cost;
} traits[] = {
    [TIER_PROCESS] = {{2, 5, 5, 4},
        "The program shares the host's kernel, behind namespaces and a system call filter; one "
        "kernel exploit gets it out.",
        "It starts in milliseconds and runs at the host's speed."},
    [TIER_GVISOR] = {{4, 3, 2, 3},
        "gVisor's own kernel answers the program's system calls, and the jail stands behind it.",
        "Computing is at the host's speed, system calls and file access are much slower, and some "
        "calls are missing."},
    [TIER_VM] = {{5, 3, 3, 5},
        "The program has a kernel of its own behind hardware virtualisation, and the jail stands "
        "behind that.",
        "The processor runs its code directly, but each access to a granted file goes through "
        "QEMU."},
    [EMULATED_VM] = {{3, 2, 1, 5},
        "The program has a kernel of its own, but this host has no usable KVM, and QEMU's makers "
        "do not support emulation as a security boundary.",
        "Emulation makes most work many times slower."},
    [TIER_WASM] = {{4, 5, 4, 5},
        "A module can make no system call, only the WASI calls that Wasmtime checks, and the jail "
        "stands behind Wasmtime.",
        "Once compiled and cached it starts in milliseconds."},
    [TIER_JS] = {{3, 4, 4, 5},
        "The script has only the permissions that it is granted, and the jail stands behind V8.",
        "It starts in tens of milliseconds. It cannot start programs or import from npm."},
};
/* clang-format on */

const char *trust_name(size_t index)
{
    static const char *const names[] = {"trusted", "untrusted", "hostile"};

    return index < COUNT(names) ? names[index] : NULL;
}

const char *workload_name(size_t index)
{
    static const char *const names[] = {"native", "wasm", "js"};

    return index < COUNT(names) ? names[index] : NULL;
}

const char *need_name(size_t index)
{
    static const char *const names[] = {"root", "kernel", "network", "long-life"};

    return index < COUNT(names) ? names[index] : NULL;
}

const char *priority_name(size_t index)
{
    static const char *const names[] = {"balanced", "startup", "throughput", "isolation"};

    return index < COUNT(names) ? names[index] : NULL;
}

/* What rules a tier out on every host. */
static const char *find_objection(enum tier tier, const struct question *question)
{
    bool hostile = question->trust == TRUST_HOSTILE;

    if (tier == TIER_WASM && question->workload != WORKLOAD_WASM)
        return "it runs only WebAssembly";
    if (tier == TIER_JS && question->workload != WORKLOAD_JS)
        return "it runs only JavaScript and TypeScript";
    if (tier == TIER_PROCESS && hostile)
        return "hostile code must not share the host's kernel";
    if (tier == TIER_JS && hostile)
        return "exploits for V8's compilers are common, and with one the script is native code "
               "that shares the host's kernel";
    if (!tier_is_native(tier) && (question->needs[NEED_ROOT] || question->needs[NEED_KERNEL]))
        return "its programs have no users and no kernel";
    if (tier == TIER_PROCESS && question->needs[NEED_KERNEL])
        return "its filter denies mounts, namespaces and other parts of the kernel";
    if (tier == TIER_GVISOR && question->needs[NEED_KERNEL])
        return "gVisor implements only a part of Linux";
    return NULL;
}

static void weigh_workload(struct candidate *candidate, const struct question *question)
{
    enum { FOREIGN_GRADE = 2 };

    if (question->workload != WORKLOAD_NATIVE && tier_is_native(candidate->tier)) {
        candidate->grades[BY_COMPATIBILITY] = FOREIGN_GRADE;
        strings_push(&candidate->reasons,
                     xasprintf("The command must be a runtime of your own, as in '%s'.",
                               question->workload == WORKLOAD_JS ? "node script.js"
                                                                 : "wasmtime module.wasm"));
    }
    if (candidate->tier == TIER_WASM && question->trust == TRUST_HOSTILE)
        strings_add(&candidate->reasons,
                    "It is fit for hostile code because a module cannot call the host's kernel: "
                    "it would have to break Wasmtime first, which is built as a boundary.");
}

static void weigh_needs(struct candidate *candidate, const struct question *question)
{
    struct strings *reasons = &candidate->reasons;

    if (question->needs[NEED_ROOT] && candidate->tier == TIER_VM)
        strings_add(reasons, "With --root the program is the real root of its guest.");
    if (question->needs[NEED_ROOT] && candidate->tier == TIER_PROCESS)
        strings_add(reasons, "With --root the program is uid 0 and can own files, but not mount.");
    if (question->needs[NEED_KERNEL])
        strings_add(reasons, "The guest's kernel is a small Linux with mounts, namespaces and "
                             "FUSE, and no modules; --kernel boots one of your own.");
}

void candidate_assess(struct candidate *candidate, const struct question *question,
                      const struct survey *survey)
{
    const struct result *result = &survey->subjects[candidate->tier];
    const char *objection = find_objection(candidate->tier, question);
    bool emulated = candidate->tier == TIER_VM && survey_emulates(survey);
    const struct traits *own = &traits[emulated ? EMULATED_VM : candidate->tier];

    if (objection || !result->available) {
        candidate->objection = objection
                                   ? xstrdup(objection)
                                   : xasprintf("it does not work here: %s", result->error.text);
        return;
    }
    memcpy(candidate->grades, own->grades, sizeof(own->grades));
    strings_add(&candidate->reasons, own->isolation);
    strings_add(&candidate->reasons, own->cost);
    candidate->last_resort = emulated && question->trust == TRUST_HOSTILE;
    weigh_workload(candidate, question);
    weigh_needs(candidate, question);
}
