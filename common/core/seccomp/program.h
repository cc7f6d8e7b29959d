/* Writing a BPF program. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdint.h>

#include "base/memory.h"

#define STATEMENT(code, k) ((struct sock_filter)BPF_STMT(code, k))
#define JUMP(test, k, yes, no) ((struct sock_filter)BPF_JUMP(BPF_JMP | (test), k, yes, no))
#define LOAD(member) STATEMENT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define RETURN(action) STATEMENT(BPF_RET, action)

/* Appends one instruction. The caller keeps the length within what `len` can count. */
static inline void program_add(struct sock_fprog *program, struct sock_filter instruction)
{
    program->filter = array_grow(program->filter, program->len, sizeof(instruction));
    program->filter[program->len++] = instruction;
}

/* With a call's number loaded: sends that call to the filter's listener. */
static inline void program_stop_call(struct sock_fprog *program, int call)
{
    program_add(program, JUMP(BPF_JEQ, (uint32_t)call, 0, 1));
    program_add(program, RETURN(SECCOMP_RET_USER_NOTIF));
}

/* Interprets a filter that the kernel has accepted, and returns its result for `call`. Knows only
 * the instructions that libseccomp and sbx emit. */
uint32_t program_run(const struct sock_fprog *program, const struct seccomp_data *call);
