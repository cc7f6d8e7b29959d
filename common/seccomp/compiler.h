/* libseccomp, as the build-time generator and the profile reader both use it. */
#pragma once

#include <seccomp.h>

#include "base/library.h"
#include "seccomp/program.h"

#if !(defined(__x86_64__) || defined(__aarch64__)) || defined(__ILP32__)
#error "the system call filters are written for x86-64 and AArch64"
#elif defined(FOREIGN_ARCHITECTURE) /* the generator of a cross build */
#define NATIVE_ARCHITECTURE FOREIGN_ARCHITECTURE
#elif defined(__x86_64__)
#define NATIVE_ARCHITECTURE SCMP_ARCH_X86_64
#else
#define NATIVE_ARCHITECTURE SCMP_ARCH_AARCH64
#endif

/* Appends code that kills the caller of a foreign ABI, whose numbers mean other calls. */
static inline void program_require_native(struct sock_fprog *program)
{
    program_add(program, LOAD(arch));
    program_add(program, JUMP(BPF_JEQ, NATIVE_ARCHITECTURE, 1, 0));
    program_add(program, RETURN(SECCOMP_RET_KILL_PROCESS));
}

#define LIBSECCOMP_FUNCTIONS(X)                                                                    \
    X(seccomp_api_set)                                                                             \
    X(seccomp_attr_set)                                                                            \
    X(seccomp_export_bpf)                                                                          \
    X(seccomp_init)                                                                                \
    X(seccomp_release)                                                                             \
    X(seccomp_rule_add_array)                                                                      \
    X(seccomp_syscall_resolve_name)                                                                \
    X(seccomp_syscall_resolve_num_arch)

/* Filled in by compiler_load(), which must come before all else here. */
extern struct libseccomp {
    LIBSECCOMP_FUNCTIONS(LIBRARY_MEMBER)
} libseccomp;

int compiler_load(struct error *error);

enum {
    CALL_UNKNOWN = -1,
    CALL_FOREIGN = -2, /* it exists, but not in the native ABI */
    CALL_LIMIT = 1024, /* every native number is below this */
};

/* The native number of a system call, CALL_UNKNOWN or CALL_FOREIGN. */
int call_number(const char *name);

/* The name of a native system call, or NULL. */
char *call_title(int number);

/* An empty set of rules for the native ABI, for AUTO(compiler_free). NULL on failure. */
scmp_filter_ctx compiler_start(uint32_t default_action, struct error *error);
void compiler_free(scmp_filter_ctx *rules);

/* Appends the compiled rules to `program`. */
int compiler_finish(scmp_filter_ctx rules, struct sock_fprog *program, struct error *error);
