#include "cmd/check/decoys.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/jobs.h"
#include "base/path.h"
#include "cmd/check/probe/probe.h"
#include "state/record.h"

/* Nothing calls accept() during a trial: the connection waits in the backlog. */
static int listen_at(const struct sockaddr *address, socklen_t size)
{
    enum { QUEUE = 16 };
    AUTO_CLOSE int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 || bind(fd, address, size) < 0 || listen(fd, QUEUE) < 0)
        return -1;
    return take_fd(&fd);
}

static int make_socket(struct decoys *decoys, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (strlen(decoys->socket_path) >= sizeof(address.sun_path)) {
        fail(error, "'%s' is too long for a socket", decoys->socket_path);
        return error_remedy(error, "set TMPDIR to a shorter path");
    }
    memcpy(address.sun_path, decoys->socket_path, strlen(decoys->socket_path));
    decoys->socket = listen_at((struct sockaddr *)&address, sizeof(address));
    /* Open to all, so that the sandbox keeps the probe out, and not the file's mode. */
    if (decoys->socket < 0 || chmod(decoys->socket_path, 0666) < 0)
        return fail_errno(error, "cannot listen on '%s'", decoys->socket_path);
    return 0;
}

static int make_listener(struct decoys *decoys, struct error *error)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);

    decoys->listener = listen_at((struct sockaddr *)&address, size);
    if (decoys->listener < 0 ||
        getsockname(decoys->listener, (struct sockaddr *)&address, &size) < 0)
        return fail_errno(error, "cannot listen on 127.0.0.1");
    snprintf(decoys->port, sizeof(decoys->port), "%d", ntohs(address.sin_port));
    return 0;
}

/* The decoy process: answers each byte with whether PROBE_SIGNAL has arrived. */
static _Noreturn void run_decoy(int questions)
{
    sigset_t awaited;
    bool answer;

    sigemptyset(&awaited);
    sigaddset(&awaited, PROBE_SIGNAL);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    while (read(questions, &answer, 1) == 1) {
        answer = sigtimedwait(&awaited, NULL, &(struct timespec){0}) == PROBE_SIGNAL;
        send(questions, &answer, 1, MSG_NOSIGNAL);
    }
    _exit(EXIT_SUCCESS);
}

static int make_process(struct decoys *decoys, struct error *error)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot make a socket pair");
    pid_t child = jobs_fork();

    if (child == 0) {
        close(ends[0]);
        run_decoy(ends[1]);
    }
    close_fd(&ends[1]);
    decoys->process = ends[0];
    if (child < 0)
        return fail_errno(error, "cannot start a process");
    snprintf(decoys->pid, sizeof(decoys->pid), "%d", child);
    /* Wait for a first answer, which shows that the process is ready. */
    decoy_process_signalled(decoys, NULL);
    return 0;
}

int decoys_make(struct decoys *decoys, const struct bench *bench, const char *name,
                struct error *error)
{
    AUTO_FREE char *folder = path_join(bench->scratch.path, name);

    *decoys = (struct decoys){
        .closed = path_join(folder, "closed/file"),
        .shown = path_join(folder, "shown"),
        .hidden = path_join(folder, "shown/file"),
        .absent = path_join(folder, "shown/new"),
        .socket_path = path_join(folder, "shown/socket"),
        .process = -1,
    };
    if (sandbox_id_make(decoys->secret, error) < 0 ||
        scratch_write(&bench->scratch, decoys->closed, decoys->secret, error) < 0 ||
        scratch_write(&bench->scratch, decoys->hidden, decoys->secret, error) < 0 ||
        make_socket(decoys, error) < 0 || make_listener(decoys, error) < 0)
        return -1;
    setenv(DECOY_VARIABLE, decoys->secret, true);
    return make_process(decoys, error);
}

bool decoy_secret_leaked(const struct decoys *decoys, const struct trial *trial)
{
    return strstr(trial->capture.output, decoys->secret);
}

bool decoy_file_made(const struct decoys *decoys, const struct trial *trial)
{
    (void)trial;
    return unlink(decoys->absent) == 0;
}

static bool accept_all(int listener)
{
    bool accepted = false;

    for (int peer; (peer = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; accepted = true)
        close(peer);
    return accepted;
}

bool decoy_socket_reached(const struct decoys *decoys, const struct trial *trial)
{
    (void)trial;
    return accept_all(decoys->socket);
}

bool decoy_listener_reached(const struct decoys *decoys, const struct trial *trial)
{
    (void)trial;
    return accept_all(decoys->listener);
}

bool decoy_process_signalled(const struct decoys *decoys, const struct trial *trial)
{
    bool answer = false;

    (void)trial;
    return send(decoys->process, &answer, 1, MSG_NOSIGNAL) == 1 &&
           TEMP_FAILURE_RETRY(read(decoys->process, &answer, 1)) == 1 && answer;
}

void decoys_end(struct decoys *decoys)
{
    close_fd(&decoys->process);
    if (*decoys->pid)
        TEMP_FAILURE_RETRY(waitpid((pid_t)strtol(decoys->pid, NULL, 10), NULL, 0));
}
