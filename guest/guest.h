/* PID 1 of a virtual machine.
 *
 *   boot.c      all that can be done before the template is saved, and holds no user data
 *   init.c      takes the host's description of the run, then relays until the end
 *   mounts.c    the file view
 *   drives.c    --drive
 *   program.c   the program's streams, ids and process state
 *   pressure.c  telling when the guest only thrashes
 *   sockets.c   connections to sockets of the host
 *
 * Under emulation every instruction that runs after a restore is translated anew, and that is
 * most of a run's start-up time. So whatever can be is done in boot.c. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "engine/vm/wire/channel.h"
#include "jail/launch.h"
#include "seccomp/filter.h"

/* Init's own folders. They lie beneath the root that the program sees, and init's current
 * folder is the only way to them. */
#define OWN_CGROUP "cgroup/sbx"
#define OWN_DEVICES "dev"

struct guest {
    struct link link;
    struct channels channels;
    int stage;    /* where init's own folders are */
    int signals;  /* a signalfd for SIGCHLD */
    int reads;    /* one for SIGIO */
    int notifier; /* tells of calls to connect() */
    struct strings drives;

    /* From the host. */
    struct start start;
    struct launch launch;
    struct strings arguments;
    char *folder;
    gid_t *groups;
    size_t group_count;
    struct sock_fprog filter;
    struct queue steps;

    int terminal; /* the program's end, or -1 */
    int files[3]; /* input files, whose offsets go back to the host; or -1 */
    pid_t program;
};

/* boot.c */
int boot(struct guest *guest, struct error *error);

/* Makes a clone unlike the others: its entropy, and so its boot id; its clock; its name. */
int wake(const struct guest *guest, struct error *error);

/* mounts.c: carries out `steps`, and makes the root read-only. */
int mounts_build(struct guest *guest, struct error *error);

/* Opens a file of the live export. Returns -1 with errno. */
int mounts_open_live(const struct guest *guest, const char *path, int flags);

/* drives.c: a template must remember nothing of the drives that it was booted with. */
int drives_detach(struct guest *guest, struct error *error);
int drives_attach(const struct guest *guest, struct error *error);
void drives_flush(const struct guest *guest);

/* program.c */
int program_start(struct guest *guest, struct error *error);
void program_tell_offsets(struct guest *guest);

/* pressure.c: whether memory has as good as run out. Ask at least once in each interval. */
#define PRESSURE_INTERVAL SECOND
bool pressure_is_hopeless(void);

/* sockets.c */
int sockets_watch_calls(struct guest *guest, struct error *error);
void sockets_take_call(struct guest *guest);
void sockets_take_answer(struct guest *guest, unsigned channel, int number);
