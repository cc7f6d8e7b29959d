/* Fuzz targets for the parsers that sbx has written itself.
 *
 *   targets/      a file for each, and table.c lists them
 *   seeds/NAME    inputs to start from; those called find-* once showed a fault
 *   words/NAME    its dictionary
 *   libfuzzer.c  the main program under `make fuzz`, which `run` drives
 *   replay.c     the one under `make check`: it tries the files that it is given
 *   confine.c    what keeps a faulty parser from the host
 *   scratch.c    the files that a target works on
 *   tar.c        archives from inputs that mutate well
 *   broker.c     a maximum policy for the servers, and stand-ins for the tools that they start
 *   visit.c       a client of an HTTP server */
#pragma once

#include <archive.h>
#include <microhttpd.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/file.h"
#include "tier/tier.h"

struct target {
    const char *name;
    void (*run)(const char *data, size_t size); /* a NUL follows the data */
    void (*set_up)(void);                       /* or NULL */
    bool is_json;
};

/* An invariant. */
#define require(condition) ((condition) ? (void)0 : broken(__FILE__, __LINE__, #condition))
_Noreturn void broken(const char *file, int line, const char *condition);

/* The linker sends calls from other files to a stand-in. local.mk lists the names. */
#define STANDS_IN_FOR(name) __asm__("__wrap_" #name)
#define IS_THE_REAL(name) __asm__("__real_" #name)

/* table.c. NULL after the last. */
const struct target *target_at(size_t index);

/* Confines the process to `folder`, and sets up the target of that name. Exits if it cannot. */
const struct target *target_start(const char *name, const char *folder);

/* One input, which must leave no descriptor open. */
void target_try(const struct target *target, const void *data, size_t size);

/* confine.c. Afterwards only `folder` is writable, and the current folder is a small tmpfs in it.
 * The process has no capabilities, and can neither execute a program nor make a connection. */
int confine_to(const char *folder, struct error *error);

/* scratch.c */
void scratch_write(const char *path, const void *data, size_t size);

/* A file without a name, open at its start. */
int scratch_file(const void *data, size_t size);
char *scratch_contents(int fd, size_t *size);

/* Opens TREE, which is made anew with a few files, folders and links. Some lead to a file beside
 * it, and fence_check() requires that nothing outside has changed. tree_check() also requires that
 * no file has privileges. */
#define TREE "fence/tree"
int tree_make(void);
void fence_check(void);
void tree_check(void);

/* tar.c. An input that starts with '#' is a script with a line for each entry:
 *
 *   TYPE MODE PATH REST
 *
 * TYPE is as for `ls -l`, or h for a hard link, or x for a file with the attribute REST. Otherwise
 * REST is the content or the target. Any other input is an archive, whose checksums are repaired.
 */
int tar_of_input(const char *data, size_t size);

struct archive *tar_begin(int fd);
void tar_add(struct archive *tar, char type, mode_t mode, const char *path, const char *rest);

/* broker.c. No tool is started, and the policy that one would get must not exceed the maximum. */
struct broker *broker_make(void);

/* visit.c: starts a server, sends it `request` on one connection, and stops it. `step` runs a
 * server that has no thread, or is NULL. The first response must have a sound head. Returns its
 * status, or 0 if there is none. */
int visit(struct MHD_Daemon *(*start)(int listener), void (*step)(struct MHD_Daemon *server),
          const char *request, size_t size);

/* targets/policy.c: requires that it reads back as it is printed. */
void require_policy_reads_back(const struct policy *policy);
