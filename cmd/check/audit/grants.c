/* What the program can change on the host, and grants that are wider than any job needs. */
#include "cmd/check/audit/steps.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "engine/environment.h"

#define GRANT_LESS "grant only the folder that the job works in, or use --ro, --cow or --tmpfs"

/* Write access to any part of these gives control of the host. */
static const char *const system_trees[] = {
    "/etc",
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib64",
    "/sys",
    "/boot",
    "/nix",
    "/var/spool/cron",
    "/var/lib/docker",
    "/var/lib/dpkg",
};

/* These matter only as a whole, since people also keep their work beneath them. */
static const char *const system_folders[] = {"/opt", "/var", "/var/lib", "/run", "/dev"};

static const char *const work_trees[] = {"/usr/src", "/usr/local/src"};

/* Files that the caller's shell, desktop, ssh or git runs or obeys automatically. */
static const char *const startup_files[] = {
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".profile",
    ".zshrc",
    ".zshenv",
    ".zprofile",
    ".gitconfig",
    ".ssh",
    ".config/fish",
    ".config/git",
    ".local/bin",
    ".config/autostart",
    ".config/systemd",
    ".config",
    "bin",
};

static bool is_writable(const struct audit *audit, const char *host)
{
    const struct node *node = host ? find_exposure(audit, host) : NULL;

    return node && node->writable;
}

static bool lies_in(const char *path, const char *const *trees, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (path_under(path, trees[i]))
            return true;
    return false;
}

static bool lies_in_home(const struct audit *audit, const char *path)
{
    return lies_in(path, (const char *const *)audit->homes.items, audit->homes.count);
}

static void report_system(struct audit *audit, const char *host)
{
    audit_add(audit, SEVERITY_SERIOUS, "system", host, GRANT_LESS,
              "'%s' is part of the system and is granted writable; as far as the caller may write "
              "there, the program can take over the host",
              host);
}

static void check_system_folders(struct audit *audit, const char *const *folders, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *host = realpath(folders[i], NULL);

        if (is_writable(audit, host))
            report_system(audit, host);
    }
}

static void check_home(struct audit *audit, const char *home)
{
    const struct node *node = find_exposure(audit, home);

    if (node && node->writable)
        audit_add(audit, SEVERITY_SERIOUS, "home", home, GRANT_LESS,
                  "the home folder '%s' is writable; what the program puts in a start-up file "
                  "runs outside the sandbox at the next login",
                  home);
    else if (node && is_granted(audit, node) && may_read(node, home))
        audit_add(audit, SEVERITY_WARNING, "home", home, "grant only the files that the job needs",
                  "all of the home folder '%s' can be read", home);
}

static void report_startup_file(struct audit *audit, const char *host)
{
    audit_add(audit, SEVERITY_SERIOUS, "home", host, "grant it with --ro, or not at all",
              "'%s' is writable, and controls what runs outside the sandbox", host);
}

static void check_startup_parts(struct audit *audit, const char *folder)
{
    for (size_t i = 0; i < audit->view.count; i++) {
        const struct node *node = &audit->view.nodes[i];

        if (is_granted(audit, node) && node->writable && path_under(node->source, folder))
            report_startup_file(audit, node->source);
    }
}

static void check_startup_files(struct audit *audit, const char *home)
{
    for (size_t i = 0; i < COUNT(startup_files); i++) {
        AUTO_FREE char *path = path_join(home, startup_files[i]);
        AUTO_FREE char *host = realpath(path, NULL);

        if (is_writable(audit, host))
            report_startup_file(audit, host);
        /* Most entries of .config are only one program's settings. */
        else if (host && !streq(startup_files[i], ".config"))
            check_startup_parts(audit, host);
    }
}

/* A grant of /home leaves the caller's own home folder private, but exposes the others. */
static void check_homes(struct audit *audit)
{
    AUTO_FREE char *all = realpath("/home", NULL);
    AUTO_CLOSEDIR DIR *listing = all ? open_folder(AT_FDCWD, all) : NULL;

    for (size_t i = 0; i < audit->homes.count; i++) {
        check_home(audit, audit->homes.items[i]);
        check_startup_files(audit, audit->homes.items[i]);
    }
    if (is_writable(audit, all))
        audit_add(audit, SEVERITY_SERIOUS, "home", all, GRANT_LESS,
                  "'%s' is writable, with the home folders in it", all);
    for (const struct dirent *entry; listing && (entry = next_entry(listing));) {
        AUTO_FREE char *home = path_join(all, entry->d_name);
        AUTO_FREE char *profile = path_join(home, ".profile");

        /* In containers, /home also has folders that are no user's home. */
        if (entry->d_type == DT_DIR && access(profile, F_OK) == 0)
            check_home(audit, home);
    }
    check_home(audit, "/root");
}

static void check_device(struct audit *audit, const char *host, mode_t type)
{
    static const char *const memory[] = {"/dev/mem", "/dev/kmem", "/dev/port"};
    struct stat status;

    if (S_ISBLK(type) || lies_in(host, memory, COUNT(memory)))
        audit_add(audit, SEVERITY_SERIOUS, "device", host, "give it a copy in a file instead",
                  "the device '%s' exposes its contents regardless of file permissions", host);
    else if (stat(host, &status) < 0 || !is_memory_device(&status))
        audit_add(audit, SEVERITY_WARNING, "device", host, "leave it out unless the job needs it",
                  "the device '%s' lets the program talk to a driver of the host's kernel", host);
}

static bool is_reported(const struct audit *audit, const char *host)
{
    for (size_t i = 0; i < audit->count; i++)
        if (audit->findings[i].severity == SEVERITY_SERIOUS &&
            (path_under(host, audit->findings[i].subject) ||
             path_under(audit->findings[i].subject, host)))
            return true;
    return false;
}

static void check_writable(struct audit *audit, const struct node *node)
{
    const char *host = node->source;

    if (S_ISBLK(node->type) || S_ISCHR(node->type))
        check_device(audit, host, node->type);
    else if (lies_in(host, system_trees, COUNT(system_trees)) &&
             !lies_in(host, work_trees, COUNT(work_trees)) && !lies_in_home(audit, host))
        report_system(audit, host);
    else if (streq(path_name(host), ".git") || strstr(host, "/.git/"))
        audit_add(audit, SEVERITY_WARNING, "repository", host,
                  "leave out that grant, and commit from outside",
                  "'%s' is writable, and git on the host runs the hooks and settings in it", host);
    else if (streq(host, "/tmp") || streq(host, "/var/tmp") || streq(host, "/dev/shm"))
        audit_add(audit, SEVERITY_WARNING, "shared", host,
                  "leave out that grant: the sandbox has private space there",
                  "the host's '%s' is writable, with other programs' files and sockets", host);
    else if (!S_ISSOCK(node->type) && !is_reported(audit, host))
        audit_add(audit, SEVERITY_NOTE, "writable", host,
                  "use --cow, or review what changed before you run anything there",
                  "the program can change '%s'", host);
}

static void check_path_folders(struct audit *audit)
{
    AUTO(strings_free) struct strings folders = strings_split(callers_path(), ':');

    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *host = *folders.items[i] == '/' ? realpath(folders.items[i], NULL) : NULL;

        if (is_writable(audit, host) && !is_reported(audit, host))
            audit_add(audit, SEVERITY_WARNING, "path", host, "add a --ro grant of it",
                      "'%s' is writable and on your PATH, so the program can replace your commands",
                      host);
    }
}

static void check_own_files(struct audit *audit, const struct strings *files)
{
    for (size_t i = 0; i < files->count; i++) {
        AUTO_FREE char *host = realpath(files->items[i], NULL);

        if (is_writable(audit, host))
            audit_add(audit, SEVERITY_WARNING, "policy", host,
                      "keep it elsewhere, or add a --ro grant of it",
                      "the program can rewrite '%s', and so widen its next run", host);
    }
}

/* The view has only the top-level entries of a grant of /, so check the policy instead. */
static void check_whole_tree(struct audit *audit, const char *source, bool writable)
{
    AUTO_FREE char *host = source ? realpath(source, NULL) : NULL;

    if (!host || !streq(host, "/"))
        return;
    if (writable)
        report_system(audit, host);
    else
        audit_add(audit, SEVERITY_WARNING, "system", host,
                  "grant only the folders that the job needs",
                  "the host's whole file system can be read");
}

static void check_drives(struct audit *audit)
{
    const struct drives *drives = &audit->settings->vm.drives;

    for (unsigned i = 0; audit->policy->tier == TIER_VM && i < drives->count; i++) {
        struct node node = {.source = drives->items[i].path};
        struct stat status;

        if (stat(node.source, &status) < 0)
            continue;
        node.type = status.st_mode & S_IFMT;
        if (S_ISBLK(node.type) || !drives->items[i].read_only)
            check_writable(audit, &node);
    }
}

void audit_grants(struct audit *audit, const struct strings *policy_files)
{
    const struct grants *grants = &audit->policy->grants;

    for (size_t i = 0; i < grants->count; i++)
        check_whole_tree(audit, grants->items[i].source, grants->items[i].kind == GRANT_RW);
    check_whole_tree(audit, audit->policy->rootfs, false);
    check_system_folders(audit, system_trees, COUNT(system_trees));
    check_system_folders(audit, system_folders, COUNT(system_folders));
    check_homes(audit);
    for (size_t i = 0; i < audit->view.count; i++) {
        const struct node *node = &audit->view.nodes[i];

        if (node->origin == FROM_GRANT && node->kind == NODE_BIND && node->writable)
            check_writable(audit, node);
    }
    check_drives(audit);
    check_path_folders(audit);
    check_own_files(audit, policy_files);
    check_own_files(audit, &audit->policy->env_files);
}
