/* Private to observer/. */
#pragma once

#include <linux/seccomp.h>

#include "jail/jail.h"

/* What a call does with a path. */
enum use {
    USE_PROBE,
    USE_READ,
    USE_WRITE,  /* to a file that is there */
    USE_OUTPUT, /* opens for writing, and makes the file if need be */
    USE_MAKE,
    USE_REMOVE,
    USE_MOVE, /* either side of a rename */
    USE_LINK, /* the file that gets another name */

    /* Only in the table: the flags tell. */
    USE_OPEN,
    USE_OPEN_HOW,
};

struct path_argument {
    int call;
    signed char folder, path; /* the numbers of the arguments; `folder` may be -1 */
    enum use use;
    bool is_target; /* of a rename */
};

/* A row for each path of each call. */
extern const struct path_argument path_arguments[];
extern const size_t path_argument_count;

struct named_file {
    enum use use;
    char *base; /* the link in /proc to the folder that `rest` starts from */
    char *rest; /* without slashes at its end */
};

/* call.c */
bool call_read(const struct seccomp_notif *call, uint64_t address, void *into, size_t length);
bool call_name(const struct seccomp_notif *call, const struct path_argument *argument,
               struct named_file *file);
void named_file_free(struct named_file *file);

/* filter.c */
struct watch_list {
    int calls[96];
    size_t count;
};

void watch_add(struct watch_list *list, int call);
bool watch_has(const struct watch_list *list, int call);

/* A filter that notifies of the listed calls. With `base` it takes the place of that one, and also
 * notifies of the other calls that `base` refuses. It shields the task `observer`. */
struct sock_fprog watch_filter(const struct watch_list *list, const struct sock_fprog *base,
                               pid_t observer);

/* The errno with which `base` refuses a call. */
int filter_refusal(const struct sock_fprog *base, const struct seccomp_data *call);

/* mend.c */
void mend_prepare(const struct jail_plan *plan, struct watch_list *list);
void mend_file(const struct seccomp_notif *call, const struct path_argument *argument,
               const struct named_file *file);

/* witness.c */
void witness_prepare(const struct jail_plan *plan, struct watch_list *list);
void witness_file(const struct named_file *file);
void witness_call(const struct seccomp_notif *call);
void witness_refusal(const struct seccomp_notif *call, int number);
