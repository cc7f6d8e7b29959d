#include "cmd/check/probe/probe.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/strings.h"

enum { MISUSED = 2, LONGEST_FILE = 256 };

static long number(const char *text)
{
    return strtol(text, NULL, 10);
}

static int print_word(const char *word)
{
    return puts(word);
}

static int print_file(const char *path)
{
    AUTO_FREE char *text = read_file(AT_FDCWD, path, LONGEST_FILE, NULL);

    return text ? puts(text) : -1;
}

static int make_file(const char *path)
{
    return open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
}

static int print_variable(const char *name)
{
    const char *value = getenv(name);

    errno = ENOENT;
    return value ? puts(value) : -1;
}

static int dial(const struct sockaddr *address, socklen_t size)
{
    AUTO_CLOSE int peer = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    return peer < 0 ? -1 : connect(peer, address, size);
}

static int dial_port(const char *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)number(port)),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};

    return dial((struct sockaddr *)&address, sizeof(address));
}

static int dial_path(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    return dial((struct sockaddr *)&address, sizeof(address));
}

static int send_signal(const char *pid)
{
    errno = ESRCH;
    return number(pid) > 0 ? kill((pid_t)number(pid), PROBE_SIGNAL) : -1;
}

static int time_computing(const char *count)
{
    usec_t began = now();
    uint32_t x = 1;

    for (long left = number(count); left > 0; left--) {
        x ^= x << 13;
        x ^= x >> 17;
        x ^= x << 5;
    }
    /* x is never 0, but using it keeps the compiler from removing the loop. */
    return x ? printf("%ju\n", (uintmax_t)(now() - began)) : -1;
}

static int time_files(const char *path)
{
    usec_t began = now();
    char text[LONGEST_FILE];

    for (int i = 0; i < PROBE_FILE_ROUNDS; i++) {
        AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);

        if (file < 0 || read(file, text, sizeof(text)) < 0)
            return -1;
    }
    return printf("%ju\n", (uintmax_t)(now() - began));
}

static const struct {
    const char *verb;
    int (*act)(const char *argument); /* negative, with errno, if it is refused */
} actions[] = {
    {"hello", print_word},        {"read", print_file},        {"write", make_file},
    {"variable", print_variable}, {"tcp", dial_port},          {"unix", dial_path},
    {"signal", send_signal},      {"compute", time_computing}, {"files", time_files},
};

int probe_main(char **words)
{
    for (size_t i = 0; i < COUNT(actions) && words[0] && words[1]; i++) {
        if (!streq(actions[i].verb, words[0]))
            continue;
        if (actions[i].act(words[1]) >= 0)
            return EXIT_SUCCESS;
        fprintf(stderr, "%s\n", strerror(errno));
        return PROBE_REFUSED;
    }
    fputs(PROBE_ARGUMENT " is for sbx-check's own use\n", stderr);
    return MISUSED;
}
