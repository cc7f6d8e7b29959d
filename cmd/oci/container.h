/* What is kept of a container from one call of sbx-oci to the next: a folder named by its id.
 *
 *     config.json   as it was at the creation
 *     filter        its seccomp profile, compiled
 *     state.json    the rest of struct container
 *     creating      the socket on which its process waits to be started; renamed to
 *     created       and removed at the start
 *
 * Its creator, and then whoever deletes it, has a flock on the folder. */
#pragma once

#include "base/json-write.h"
#include "cmd/oci/config.h"
#include "cmd/oci/groups.h"

#define FLAG_CREATING "creating"
#define FLAG_CREATED "created"
#define FILTER_FILE "filter"

/* In the order of status_names. */
enum status { STATUS_CREATING, STATUS_CREATED, STATUS_RUNNING, STATUS_PAUSED, STATUS_STOPPED };

extern const char *const status_names[];

/* Like a config, it lasts as long as the process. */
struct container {
    const char *id;
    char *path;
    int folder;
    struct config config; /* zero if its creation was cut short */
    const char *bundle, *root, *created;
    const char *process_identity; /* of its process; see state/process-identity.h */
    const char *record;
    struct groups groups;
};

/* Makes and checks the folder that holds them all. `chosen` may be NULL. */
char *containers_home(const char *chosen, struct error *error);

/* Makes the folder, locked, unless the id is taken. */
int container_claim(struct container *container, const char *home, const char *id,
                    struct error *error);
int container_keep(const struct container *container, const char *name, const void *data,
                   size_t length, struct error *error);
int container_save(const struct container *container, struct error *error);

/* `error->number` is ENOENT if there is none. */
int container_load(struct container *container, const char *home, const char *id,
                   struct error *error);

/* `pidfd`, which may be NULL, gets one of its process, or -1 if that has ended. */
int container_status(const struct container *container, int *pidfd, struct error *error);

/* Its state as the specification has it, with the keys that runc adds. */
void container_put(struct json_writer *writer, const struct container *container,
                   enum status status);
