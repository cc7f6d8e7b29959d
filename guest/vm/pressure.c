/* Before it gives up, the kernel drops the pages of the very programs that run, and reads them in
 * again at their next instruction. That counts as progress, so it can go on for ever. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/sysinfo.h>

#include "base/file.h"
#include "vm.h"

enum {
    STARVED_CACHE = 1024,             /* pages: too few for any program's code */
    MANY_REREADS = 2 * STARVED_CACHE, /* pages, from one check to the next */
    CHECKS_IN_A_ROW = 3,
};

static uint64_t counter(const char *table, const char *name)
{
    const char *line = strstr(table, name);

    return line ? strtoull(line + strlen(name), NULL, 10) : 0;
}

/* Cheap, for the many guests that are far from full. */
static bool has_plenty(void)
{
    struct sysinfo system;

    return sysinfo(&system) < 0 || system.freeram > system.totalram / 4;
}

static bool is_starved(void)
{
    static uint64_t rereads;
    AUTO_FREE char *table = has_plenty() ? NULL : read_file(AT_FDCWD, "proc/vmstat", 1 << 16, NULL);
    const uint64_t before = rereads;

    if (!table)
        return false;
    rereads = counter(table, "\nworkingset_refault_file ");
    return rereads - before > MANY_REREADS &&
           counter(table, "\nnr_inactive_file ") + counter(table, "\nnr_active_file ") <
               STARVED_CACHE;
}

bool pressure_is_hopeless(void)
{
    static usec_t due;
    static unsigned in_a_row;

    if (now() < due)
        return false;
    due = deadline_in(PRESSURE_INTERVAL);
    in_a_row = is_starved() ? in_a_row + 1 : 0;
    return in_a_row >= CHECKS_IN_A_ROW;
}
