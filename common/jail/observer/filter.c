#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "jail/observer/parts.h"
#include "seccomp/program.h"

void watch_add(struct watch_list *list, int call)
{
    if (list->count == COUNT(list->calls))
        abort();
    if (!watch_has(list, call))
        list->calls[list->count++] = call;
}

bool watch_has(const struct watch_list *list, int call)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->calls[i] == call)
            return true;
    return false;
}

/* Appends `base`, with a notification in place of each return of that action. */
static void add_notifying(struct sock_fprog *program, const struct sock_fprog *base,
                          uint32_t action)
{
    for (const struct sock_filter *at = base->filter; at < base->filter + base->len; at++) {
        bool chosen = at->code == BPF_RET && (at->k & SECCOMP_RET_ACTION_FULL) == action;

        program_add(program, chosen ? RETURN(SECCOMP_RET_USER_NOTIF) : *at);
    }
}

/* A thread's number reaches the limits of its whole process, which are init's. */
static void add_shield(struct sock_fprog *program, pid_t observer)
{
    program_add(program, LOAD(nr));
    program_add(program, JUMP(BPF_JEQ, SYS_prlimit64, 0, 3));
    program_add(program, LOAD(args[0]));
    program_add(program, JUMP(BPF_JEQ, (uint32_t)observer, 0, 1));
    program_add(program, RETURN(SECCOMP_RET_ERRNO | EPERM));
}

struct sock_fprog watch_filter(const struct watch_list *list, const struct sock_fprog *base,
                               pid_t observer)
{
    const struct sock_fprog allow_all = {1, &RETURN(SECCOMP_RET_ALLOW)};
    struct sock_fprog program = {0};

    base = base ?: &allow_all;
    add_shield(&program, observer);
    program_add(&program, LOAD(nr));
    for (size_t i = 0; i < list->count; i++)
        program_add(&program,
                    JUMP(BPF_JEQ, (uint32_t)list->calls[i], (uint8_t)(list->count - i), 0));
    program_add(&program, JUMP(BPF_JA, base->len, 0, 0));
    /* So a listed call notifies only if it is allowed, and any other only if it is not. */
    add_notifying(&program, base, SECCOMP_RET_ALLOW);
    add_notifying(&program, base, SECCOMP_RET_ERRNO);
    return program;
}

/* A notification does not say which return led to it, so the filter is run again. */
int filter_refusal(const struct sock_fprog *base, const struct seccomp_data *call)
{
    uint32_t value = 0;

    for (const struct sock_filter *at = base->filter;; at++) {
        switch (at->code) {
        case BPF_LD | BPF_W | BPF_ABS:
            memcpy(&value, (const char *)call + at->k, sizeof(value));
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
        case BPF_RET:
            return (int)(at->k & SECCOMP_RET_DATA) ?: EPERM;
        default:
            return EPERM;
        }
    }
}
