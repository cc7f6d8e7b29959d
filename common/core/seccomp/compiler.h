/* libseccomp, as the build-time generator and the profile reader both use it. */
#pragma once

#include <seccomp.h>

#include "base/error.h"
#include "core/seccomp/program.h"

#if !(defined(__x86_64__) || defined(__aarch64__)) || defined(__ILP32__)
#error "the system call filters are written for x86-64 and AArch64"
#elif defined(FOREIGN_ARCHITECTURE) /* for the generator in a cross build */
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

/* As seccomp_rule_add_array(), for the native call of that number. */
int compiler_add(scmp_filter_ctx rules, uint32_t action, int number, unsigned count,
                 const struct scmp_arg_cmp *conditions);

/* Appends the compiled rules to `program`. */
int compiler_finish(scmp_filter_ctx rules, struct sock_fprog *program, struct error *error);
