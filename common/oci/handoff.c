#include "oci/handoff.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "oci/process.h"
#include "state/cache.h"
#include "tier/tier.h"

static int check(const struct config *config, struct error *error)
{
    const char *tier = tier_name(config->tier);

    if (config->node_count)
        return fail(error, "the %s tier cannot be given the device '%s'", tier,
                    config->nodes[0].path);
    if (config->hooks[HOOK_START_CONTAINER]->count)
        return fail(error, "the %s tier cannot run a startContainer hook", tier);
    return 0;
}

static void add_pair(struct strings *words, const char *option, char *value)
{
    strings_add(words, option);
    strings_push(words, value);
}

/* The cgroup holds the limits. A guest also has to be made that size. */
static void add_limits(struct strings *words, const struct resources *resources)
{
    enum { USUAL_PERIOD = 100000 };
    uint64_t period = resources->cpu_period > 0 ? (uint64_t)resources->cpu_period : USUAL_PERIOD;

    if (resources->memory > 0)
        add_pair(words, "--memory", format_size((uint64_t)resources->memory));
    if (resources->cpu_quota > 0)
        add_pair(words, "--cpus", format_count(((uint64_t)resources->cpu_quota - 1) / period + 1));
    if (resources->pids > 0)
        add_pair(words, "--pids", format_count((uint64_t)resources->pids));
}

static void plan_machine(struct strings *words, const struct config *config,
                         struct device_rules *devices)
{
    const char *accelerator = config_annotation(config, "sbx.accel");
    const char *list = config_annotation(config, "sbx.ports");
    AUTO(strings_free) struct strings ports = list ? strings_split(list, ',') : (struct strings){0};
    struct stat status;

    if (accelerator)
        add_pair(words, "--accel", xstrdup(accelerator));
    for (size_t i = 0; i < ports.count; i++)
        add_pair(words, "--publish", xasprintf("0.0.0.0:%s:%s", ports.items[i], ports.items[i]));
    if (stat("/dev/kvm", &status) == 0)
        device_rules_allow(devices, major(status.st_rdev), minor(status.st_rdev));
}

int handoff_plan(struct strings *words, const struct container *container,
                 const struct resources *resources, struct device_rules *devices,
                 struct error *error)
{
    const struct config *config = &container->config;
    const struct oci_process *process = &config->process;
    const uint64_t over_files = UINT64_C(1) << CAP_CHOWN | UINT64_C(1) << CAP_DAC_OVERRIDE;
    char *runner = check(config, error) < 0 ? NULL : tier_find_runner(config->tier, error);

    if (!runner)
        return error_context(error, "sbx.tier");
    strings_push(words, runner);
    add_pair(words, "--tier", xstrdup(tier_name(config->tier)));
    add_pair(words, "--container", xstrdup(container->root));
    add_pair(words, "--container-user", xasprintf("%u:%u", process->uid, process->gid));
    add_pair(words, "--net", xstrdup("host"));
    add_pair(words, "--chdir", xstrdup(process->cwd));
    if (config->hostname)
        add_pair(words, "--container-hostname", xstrdup(config->hostname));
    if (config->tier != TIER_WASM && process->uid == 0 &&
        (process->capabilities.permitted & over_files) == over_files)
        strings_add(words, "--root");
    if (config->tier == TIER_VM)
        plan_machine(words, config, devices);
    add_limits(words, resources);
    strings_add(words, "--");
    for (size_t i = 0; i < process->arguments.count; i++)
        strings_add(words, process->arguments.items[i]);
    return 0;
}

/* The runner looks its own children up in /proc. */
int handoff_prepare(const struct config *config, struct error *error)
{
    AUTO_FREE char *cache = cache_path();

    if ((config->fresh | config->joined) & CLONE_NEWPID &&
        mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
        return fail_errno(error, "cannot mount /proc for the runner");
    if (!cache)
        setenv("SBX_CACHE_DIR", "/var/cache/sbx", 1);
    umask(config->process.umask);
    return process_set_groups(&config->process, error);
}

/* The environment goes in a file, so that none of it is the runner's own. */
int handoff_execute(const struct strings *words, const struct oci_process *process,
                    struct error *error)
{
    int file = memfd_create("environment", 0);

    for (size_t i = 0; file >= 0 && i < process->environment.count; i++) {
        const char *entry = process->environment.items[i];

        if (write_all(file, entry, strlen(entry) + 1) < 0)
            close_fd(&file);
    }
    if (file < 0)
        return fail_errno(error, "cannot pass on the environment");
    AUTO(strings_free) struct strings line = {0};

    strings_add(&line, words->items[0]);
    add_pair(&line, "--container-env", xasprintf("/dev/fd/%d", file));
    for (size_t i = 1; i < words->count; i++)
        strings_add(&line, words->items[i]);
    execv(line.items[0], line.items);
    return fail_errno(error, "cannot run '%s'", words->items[0]);
}
