/* System call filters, as compiled BPF programs. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* What a program must not leave behind in a writable host folder. */
enum filter_guard {
    GUARD_NONE,   /* no host folder is writable */
    GUARD_SETUID, /* a setuid file */
    GUARD_ROOT,   /* the caller is root: a setuid or setgid file, a device, a file capability */
    GUARD_COUNT,
};

/* The process tier's allow-list, with each guard built in. */
extern const struct sock_fprog process_filters[GUARD_COUNT];

/* The same for an engine that makes namespaces and mounts of its own. It sets no xattrs. */
extern const struct sock_fprog nesting_filters[GUARD_COUNT];

/* The same for the program of --nested. It is safe only with the rules of observer/nested.h. */
extern const struct sock_fprog namespace_filters[GUARD_COUNT];

/* The minimum beneath any user's profile: no foreign ABI, no TIOCSTI or TIOCLINUX, and the guard.
 * All else is allowed. */
extern const struct sock_fprog floor_filters[GUARD_COUNT];

/* For all of a VM's guest: the floor, and a notification of each connect() that does not have
 * UNWATCHED_CONNECT of base/tcp.h. That is a convenience, not a security boundary. */
extern const struct sock_fprog guest_filter;

/* For a VM's monitor and its file server: they can make no Unix socket, and so reach none. */
extern const struct sock_fprog monitor_filter;

/* For a VM's monitor, to pass it a template's memory file: an open with exactly O_RDWR returns
 * descriptor 0, which cannot be closed. */
extern const struct sock_fprog template_filter;

/* For core/seccomp/parser-jail.h. */
extern const struct sock_fprog parser_filter;

/* A program may start with this code, which is no BPF instruction: its `k` holds the
 * SECCOMP_FILTER_FLAG_* bits that a profile asked for, and filter_load() strips it. */
#define FILTER_FLAGS_CODE 0xffff

/* The name of a native system call, or NULL. */
const char *system_call_name(int number);

/* Adds a filter to the calling thread, which must have no_new_privs or CAP_SYS_ADMIN. It makes no
 * system call after the one that loads the filter. */
int filter_load(const struct sock_fprog *filter, struct error *error);
