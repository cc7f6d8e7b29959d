/* The caller's own cgroups, and what all hierarchies have in common. */
#pragma once

#include <sys/types.h>

#include "cgroup/cgroup.h"

/* A controller is an enum cgroup_limit, or CGROUP_CPU_TIME: v1's cpuacct, built into v2. */
enum { CGROUP_CPU_TIME = CGROUP_LIMIT_COUNT, CONTROLLER_COUNT };

#define BIT(controller) (1U << (controller))

struct cgroup_place {
    char *folder;      /* NULL if no mount shows it */
    const char *mount; /* where its hierarchy is mounted */
    bool unified;      /* v2 */
};

const char *controller_name(int controller, bool unified);

/* Replaces the places of the `wanted` controllers. The caller frees each folder. */
void find_places(unsigned wanted, struct cgroup_place places[CONTROLLER_COUNT]);

struct hierarchies {
    struct hierarchy {
        char *controllers; /* with commas between them; "" for v2 */
        struct cgroup_place place;
    } * items;
    size_t count;
};

/* The cgroup of a process (0 for the caller) in every mounted hierarchy. */
struct hierarchies find_hierarchies(pid_t pid);

/* Whether `word` is in a list of controllers, separated by commas or spaces. */
bool has_word(const char *list, const char *word);

/* Reads a control file. Returns NULL with errno set. */
char *read_control(const char *folder, const char *file);

/* Returns -1 with errno set. */
int write_control(const char *folder, const char *file, const char *text);

bool has_control(const char *folder, const char *file);

/* The v2 controllers that a file such as cgroup.controllers lists. */
unsigned listed_controllers(const char *folder, const char *file);

/* Whether the caller may make cgroups beneath `folder` and move processes there. If not,
 * errno says why. */
bool may_manage(const char *folder, bool unified);

/* For polling a change that raises no event: sleeps twice as long on each call, starting from a
 * `*last` of 0. Returns false once about a second and a half has gone by. */
bool back_off(usec_t *last);

/* The caller's uid; for uid 0 of a user namespace, the one outside it. */
unsigned long uid_outside(void);
