/* Private to observer/. */
#pragma once

#include <limits.h>
#include <linux/seccomp.h>

#include "core/jail/jail.h"

/* What a call does with a path. */
enum use {
    USE_PROBE,
    USE_HANDLE, /* opens with O_PATH */
    USE_READ,
    USE_WRITE,  /* to an existing file */
    USE_OUTPUT, /* opens for writing, and makes the file if need be */
    USE_MAKE,
    USE_REMOVE, /* a folder */
    USE_UNLINK,
    USE_MOVE, /* either side of a rename */
    USE_LINK, /* the file that gets another name */

    /* Only in the table: the call's flags decide the actual use. */
    USE_OPEN,
    USE_OPEN_HOW,
};

struct path_argument {
    int call;
    signed char folder, path; /* the numbers of the arguments; either may be -1 */
    enum use use;
};

/* A row for each path of each call, in their order. */
extern const struct path_argument path_arguments[];
extern const size_t path_argument_count;

struct named_file {
    enum use use;
    char *base; /* the link in /proc to the folder that `rest` starts from */
    char *rest; /* without slashes at its end; "" if the call is about `base` itself */
};

/* call.c */
bool call_read(const struct seccomp_notif *call, uint64_t address, void *into, size_t length);
/* A null address gives "". */
bool call_read_text(const struct seccomp_notif *call, uint64_t address, char text[PATH_MAX]);
bool call_name(const struct seccomp_notif *call, const struct path_argument *argument,
               struct named_file *file);
void named_file_free(struct named_file *file);

/* tracer.c: the tracer's pid, or 0. */
pid_t tracer_process(void);

/* syscall-logger.c: a call has ended, with that errno or 0. */
void syscall_log(const struct jail_plan *plan, const struct seccomp_notif *call, int number);
