#include <string.h>

#include "core/seccomp/filter.h"
#include "core/seccomp/program.h"

uint32_t program_run(const struct sock_fprog *program, const struct seccomp_data *call)
{
    uint32_t value = 0;

    for (const struct sock_filter *at = program->filter;; at++) {
        switch (at->code) {
        case BPF_LD | BPF_W | BPF_ABS:
            memcpy(&value, (const char *)call + at->k, sizeof(value));
            break;
        case FILTER_FLAGS_CODE:
            break;
        case BPF_ALU | BPF_AND:
            value &= at->k;
            break;
        case BPF_JMP | BPF_JA:
            at += at->k;
            break;
        case BPF_JMP | BPF_JEQ:
            at += value == at->k ? at->jt : at->jf;
            break;
        case BPF_JMP | BPF_JGE:
            at += value >= at->k ? at->jt : at->jf;
            break;
        case BPF_JMP | BPF_JGT:
            at += value > at->k ? at->jt : at->jf;
            break;
        default:
            return at->code == BPF_RET ? at->k : SECCOMP_RET_KILL_PROCESS;
        }
    }
}
