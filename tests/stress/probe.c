/* The program of the stress tests. It writes nowhere but in the folders that it is told of.
 *
 *   probe tell PATH...    prints its confinement, a fact a line, and what it may do to each PATH
 *   probe stay OUTSIDE    prints "ready" and waits a minute, with a child in another session.
 *                         If it can reach the folder OUTSIDE, it leaves a file there instead. */
#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/landlock.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

static void tell_file(const char *key, const char *path)
{
    FILE *file = fopen(path, "re");
    char line[4096];

    while (file && fgets(line, sizeof(line), file))
        printf("%s %s", key, line);
    if (file)
        fclose(file);
}

static void tell_descriptors(void)
{
    struct stat status;

    for (int fd = 0; fd < 256; fd++)
        if (fstat(fd, &status) == 0)
            printf("descriptor %d type %o mode %d\n", fd, status.st_mode & S_IFMT,
                   fcntl(fd, F_GETFL) & (O_ACCMODE | O_NONBLOCK));
}

static void tell_namespaces(void)
{
    static const char *const kinds[] = {"cgroup", "ipc", "mnt", "net", "pid", "user", "uts", NULL};
    char path[64];
    struct stat status;

    for (const char *const *kind = kinds; *kind; kind++) {
        snprintf(path, sizeof(path), "/proc/self/ns/%s", *kind);
        printf("namespace %s %ju\n", *kind, stat(path, &status) ? 0 : (uintmax_t)status.st_ino);
    }
}

static const char *try_open(const char *path, int flags)
{
    int fd = open(path, flags | O_NONBLOCK | O_CLOEXEC, 0600);

    return fd >= 0 && close(fd) == 0 ? "yes" : "no";
}

static void tell_path(const char *path)
{
    struct stat status = {0};
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, alphasort);

    stat(path, &status);
    printf("path %s mode %o size %jd read %s write %s\n", path, status.st_mode,
           S_ISREG(status.st_mode) ? (intmax_t)status.st_size : 0, try_open(path, O_RDONLY),
           count < 0            ? try_open(path, O_WRONLY)
           : access(path, W_OK) ? "no"
                                : "yes");
    for (int i = 0; i < count; i++) {
        printf("entry %s/%s\n", path, entries[i]->d_name);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
}

/* Nothing shows a Landlock domain, but only so many can be stacked. */
static int landlock_room(void)
{
    const struct landlock_ruleset_attr rules = {.handled_access_fs = LANDLOCK_ACCESS_FS_MAKE_BLOCK};
    long ruleset = syscall(SYS_landlock_create_ruleset, &rules, sizeof(rules), 0);
    int room = 0;

    while (room < 64 && syscall(SYS_landlock_restrict_self, ruleset, 0) == 0)
        room++;
    return room;
}

static int tell(char **paths)
{
    char text[PATH_MAX] = "";
    struct statvfs space = {0};

    tell_descriptors();
    tell_namespaces();
    tell_file("status", "/proc/self/status");
    tell_file("uids", "/proc/self/uid_map");
    tell_file("gids", "/proc/self/gid_map");
    tell_file("mount", "/proc/self/mountinfo");
    tell_file("limit", "/proc/self/limits");
    tell_file("cgroup", "/proc/self/cgroup");
    tell_file("ports", "/proc/sys/net/ipv4/ip_unprivileged_port_start");
    tell_file("hostname", "/proc/sys/kernel/hostname");
    tell_file("passwd", "/etc/passwd");
    statvfs("/tmp", &space);
    printf("space %ju\n", (uintmax_t)space.f_blocks * space.f_frsize);
    printf("folder %s\n", getcwd(text, sizeof(text)) ?: "");
    printf("session %d\n", getsid(0));
    printf("leader %s\n", getpgrp() == getpid() ? "yes" : "no");
    for (char **variable = environ; *variable; variable++)
        printf("variable %s\n", *variable);
    for (; *paths; paths++)
        tell_path(*paths);
    printf("landlock %d\nend\n", landlock_room());
    return 0;
}

/* The gateway starts at the first connection. Nothing is asked of it. */
static void wake_proxy(void)
{
    const char *port = strrchr(getenv("http_proxy") ?: "", ':');
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};

    if (!port)
        return;
    address.sin_port = htons((uint16_t)strtoul(port + 1, NULL, 10));
    (void)!connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&address, sizeof(address));
}

static int stay(const char *outside)
{
    if (chdir(outside) == 0)
        return puts(try_open("escaped", O_WRONLY | O_CREAT)) < 0;
    try_open("written", O_WRONLY | O_CREAT);
    if (fork() == 0) {
        setsid();
    } else {
        wake_proxy();
        puts("ready");
        fflush(stdout);
    }
    return (int)sleep(60);
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "stay") == 0)
        return stay(argv[2]);
    return argc > 1 && strcmp(argv[1], "tell") == 0 ? tell(argv + 2) : 2;
}
