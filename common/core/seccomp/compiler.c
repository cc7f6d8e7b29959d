#include "core/seccomp/compiler.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/strings.h"

/* The level of seccomp_api_set(3) that brought the last of the actions we use. */
enum { API_NOTIFY = 5 };

/* Calls that an installed libseccomp may be too old to know. */
static const struct {
    const char *name;
    int number;
} recent_calls[] = {
#if NATIVE_ARCHITECTURE == SCMP_ARCH_X86_64
    {"uretprobe", 335},
    {"uprobe", 336},
#else
    {"uretprobe", CALL_FOREIGN},
    {"uprobe", CALL_FOREIGN},
#endif
    {"close_range", 436},
    {"openat2", 437},
    {"pidfd_getfd", 438},
    {"faccessat2", 439},
    {"process_madvise", 440},
    {"epoll_pwait2", 441},
    {"mount_setattr", 442},
    {"quotactl_fd", 443},
    {"landlock_create_ruleset", 444},
    {"landlock_add_rule", 445},
    {"landlock_restrict_self", 446},
    {"memfd_secret", 447},
    {"process_mrelease", 448},
    {"futex_waitv", 449},
    {"set_mempolicy_home_node", 450},
    {"cachestat", 451},
    {"fchmodat2", 452},
    {"map_shadow_stack", 453},
    {"futex_wake", 454},
    {"futex_wait", 455},
    {"futex_requeue", 456},
    {"statmount", 457},
    {"listmount", 458},
    {"lsm_get_self_attr", 459},
    {"lsm_set_self_attr", 460},
    {"lsm_list_modules", 461},
    {"mseal", 462},
    {"setxattrat", 463},
    {"getxattrat", 464},
    {"listxattrat", 465},
    {"removexattrat", 466},
    {"open_tree_attr", 467},
    {"file_getattr", 468},
    {"file_setattr", 469},
    {"listns", 470},
    {"rseq_slice_yield", 471},
};

int call_number(const char *name)
{
    int number = seccomp_syscall_resolve_name_arch(NATIVE_ARCHITECTURE, name);

    if (number != __NR_SCMP_ERROR)
        return number >= 0 && number < CALL_LIMIT ? number : CALL_FOREIGN;
    for (size_t i = 0; i < COUNT(recent_calls); i++)
        if (streq(name, recent_calls[i].name))
            return recent_calls[i].number;
    return CALL_UNKNOWN;
}

char *call_title(int number)
{
    for (size_t i = 0; number >= 0 && i < COUNT(recent_calls); i++)
        if (recent_calls[i].number == number)
            return xstrdup(recent_calls[i].name);
    return number < 0 ? NULL : seccomp_syscall_resolve_num_arch(NATIVE_ARCHITECTURE, number);
}

/* In a cross build only the calls' numbers are translated. The flags that the rules test
 * come from the build machine's headers, and tests/install/clean/arm64.bats shows that
 * this changes nothing. */
static bool is_cross_build(void)
{
    return seccomp_arch_native() != NATIVE_ARCHITECTURE;
}

scmp_filter_ctx compiler_start(uint32_t default_action, struct error *error)
{
    /* Otherwise libseccomp probes the running kernel, which under emulation has no seccomp. */
    seccomp_api_set(API_NOTIFY);
    scmp_filter_ctx rules = seccomp_init(default_action);

    if (rules && (seccomp_attr_set(rules, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) < 0 ||
                  (is_cross_build() && (seccomp_arch_add(rules, NATIVE_ARCHITECTURE) < 0 ||
                                        seccomp_arch_remove(rules, SCMP_ARCH_NATIVE) < 0))))
        compiler_free(&rules);
    if (!rules)
        fail(error, "libseccomp cannot start a filter");
    return rules;
}

int compiler_add(scmp_filter_ctx rules, uint32_t action, int number, unsigned count,
                 const struct scmp_arg_cmp *conditions)
{
    /* A rule takes the build machine's number, whichever ABI the filter is for. */
    if (is_cross_build()) {
        AUTO_FREE char *name = call_title(number);

        number = name ? seccomp_syscall_resolve_name(name) : __NR_SCMP_ERROR;
    }
    return number == __NR_SCMP_ERROR
               ? -EDOM
               : seccomp_rule_add_array(rules, action, number, count, conditions);
}

void compiler_free(scmp_filter_ctx *rules)
{
    if (*rules)
        seccomp_release(*rules);
    *rules = NULL;
}

int compiler_finish(scmp_filter_ctx rules, struct sock_fprog *program, struct error *error)
{
    AUTO_CLOSE int fd = memfd_create("filter", MFD_CLOEXEC);
    size_t room = BPF_MAXINSNS - program->len, size;

    if (fd < 0)
        return fail_errno(error, "cannot make a file for the filter");
    errno = -seccomp_export_bpf(rules, fd);
    if (errno || lseek(fd, 0, SEEK_SET) < 0)
        return fail_errno(error, "libseccomp cannot compile the filter");

    AUTO_FREE struct sock_filter *code = (void *)read_all(fd, room * sizeof(*code), &size);

    if (!code && errno == EFBIG)
        return fail(error, "the filter is longer than the kernel's %d instructions", BPF_MAXINSNS);
    if (!code)
        return fail_errno(error, "cannot read the compiled filter");
    for (size_t i = 0; i < size / sizeof(*code); i++)
        program_add(program, code[i]);
    return 0;
}
