/* Only the calls' numbers are translated. The flags that the rules test come from the build
 * machine's headers, and tests/install/clean/arm64.bats shows that this changes nothing. */
#include "foreign-abi.h"

#include <errno.h>

#include "seccomp/compiler.h"

#define ABI_FUNCTIONS(X)                                                                           \
    X(seccomp_arch_add)                                                                            \
    X(seccomp_arch_native)                                                                         \
    X(seccomp_arch_remove)                                                                         \
    X(seccomp_syscall_resolve_name_arch)

static struct {
    ABI_FUNCTIONS(LIBRARY_MEMBER)
} abi;

static struct libseccomp local;

static scmp_filter_ctx start_filter(uint32_t default_action)
{
    scmp_filter_ctx rules = local.seccomp_init(default_action);

    if (rules && (abi.seccomp_arch_add(rules, NATIVE_ARCHITECTURE) < 0 ||
                  abi.seccomp_arch_remove(rules, SCMP_ARCH_NATIVE) < 0))
        compiler_free(&rules);
    return rules;
}

static int resolve_name(const char *name)
{
    return abi.seccomp_syscall_resolve_name_arch(NATIVE_ARCHITECTURE, name);
}

/* A rule takes the build machine's number, whichever ABI the filter is for. */
static int add_rule(scmp_filter_ctx rules, uint32_t action, int number, unsigned count,
                    const struct scmp_arg_cmp *conditions)
{
    AUTO_FREE char *name = call_title(number);
    int local_number = name ? local.seccomp_syscall_resolve_name(name) : __NR_SCMP_ERROR;

    if (local_number == __NR_SCMP_ERROR)
        return -EDOM;
    return local.seccomp_rule_add_array(rules, action, local_number, count, conditions);
}

int adopt_foreign_abi(struct error *error)
{
#define SYMBOL(name) LIBRARY_SYMBOL(abi, name)
    static const struct library_symbol symbols[] = {ABI_FUNCTIONS(SYMBOL)};

    if (library_load("libseccomp.so.2", symbols, COUNT(symbols), error) < 0)
        return -1;
    if (abi.seccomp_arch_native() == NATIVE_ARCHITECTURE)
        return 0;
    local = libseccomp;
    libseccomp.seccomp_init = start_filter;
    libseccomp.seccomp_syscall_resolve_name = resolve_name;
    libseccomp.seccomp_rule_add_array = add_rule;
    return 0;
}
