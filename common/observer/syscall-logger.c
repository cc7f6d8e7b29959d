/* An errno does not say which path was at fault, or why, so the logger examines the path with the
 * program's rights. The supervisor then decides whether the sandbox caused the failure. */
#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/denial-event.h"
#include "base/file.h"
#include "base/path.h"
#include "core/seccomp/program.h"
#include "net/endpoint.h"
#include "observer/parts.h"

enum { DNS_PORT = 53, DNS_HEADER = 12, LONGEST_QUERY = 512 };

static struct {
    const struct jail_plan *plan;

    /* The latest sockets that were connected to a name server. */
    struct dns_socket {
        uint32_t task;
        uint64_t socket;
    } dns_sockets[16];
    size_t next_dns_socket;
} logger;

static void report(enum denial_event_kind kind, const char *text)
{
    denial_event_send(logger.plan->denial_socket, kind, text);
}

static bool is_read_only(const char *path)
{
    struct statvfs space;

    return statvfs(path, &space) == 0 && (space.f_flag & ST_RDONLY);
}

static void examine_read(const char *path, enum denial_event_kind kind)
{
    bool fails = access(path, kind == DENIED_READ ? R_OK : F_OK) < 0;

    if (fails ? errno == ENOENT || errno == EACCES
              : kind == DENIED_READ && view_cover(logger.plan->view, path)->origin == FROM_HIDING)
        report(kind, path);
}

static void examine_write(const char *path, enum use use)
{
    AUTO_FREE char *parent = path_parent(path);
    bool makes = use == USE_OUTPUT || use == USE_MAKE || use == USE_MOVE;
    struct stat status;

    if (stat(path, &status) == 0) {
        bool is_stored = S_ISREG(status.st_mode) || S_ISDIR(status.st_mode);

        if (use != USE_MAKE && is_stored && is_read_only(path))
            report(DENIED_WRITE, path);
    } else if (errno != ENOENT) {
        return;
    } else if (access(parent, F_OK) == 0 ? makes && is_read_only(parent) : use == USE_OUTPUT) {
        report(DENIED_WRITE, path);
    } else if (use != USE_OUTPUT) {
        /* A failed mkdir is usually followed by one for the parent, so report the parent. */
        report(use == USE_WRITE ? DENIED_WRITE : DENIED_PROBE, use == USE_MAKE ? parent : path);
    }
}

static void examine_file(const struct named_file *file, int number)
{
    AUTO_FREE char *base = *file->rest == '/' ? xstrdup("/") : read_link(AT_FDCWD, file->base);
    AUTO_FREE char *path = base && *base == '/' ? path_join(base, file->rest) : NULL;

    /* Here "self" would be the tracer. */
    if (!path || path_under(path, "/proc") || path_under(path, "/dev/fd") ||
        after_prefix(path, "/dev/std"))
        return;
    if (file->use == USE_PROBE || file->use == USE_HANDLE)
        examine_read(path, DENIED_PROBE);
    else if (file->use == USE_READ || file->use == USE_LINK)
        examine_read(path, DENIED_READ);
    else if (number == EBUSY && !is_read_only(path))
        report(DENIED_RENAME, path);
    else
        examine_write(path, file->use);
}

static void examine_connect(const struct seccomp_notif *call)
{
    struct {
        union address address;
        char end; /* the NUL for a path that fills sun_path */
    } given = {0};
    size_t length = MIN((socklen_t)call->data.args[2], sizeof(given.address));
    struct in6_addr ip;
    uint16_t port;

    if (!call_read(call, call->data.args[1], &given.address, length))
        return;
    if (given.address.any.sa_family == AF_UNIX && *given.address.local.sun_path == '/')
        examine_read(given.address.local.sun_path, DENIED_READ);
    if (logger.plan->network != NETWORK_NONE || !ip_of(&given.address, length, &ip, &port))
        return;
    /* The gateway reports its own denials. */
    if (logger.plan->proxy_port && (port == DNS_PORT || !ip_is_loopback(&ip)))
        return;
    if (port == DNS_PORT) {
        logger.dns_sockets[logger.next_dns_socket++ % COUNT(logger.dns_sockets)] =
            (struct dns_socket){call->pid, call->data.args[0]};
    } else {
        const struct endpoint target = endpoint_of_ip(&ip, port);
        AUTO_FREE char *text = endpoint_format(&target);

        report(ip_is_loopback(&ip) ? DENIED_LOOPBACK : DENIED_CONNECT, text);
    }
}

/* The name in a DNS question is a sequence of labels, each preceded by its length. */
static void examine_query(const struct seccomp_notif *call, uint64_t address, size_t length)
{
    unsigned char query[LONGEST_QUERY];
    size_t at = DNS_HEADER;

    if (length > sizeof(query) || !call_read(call, address, query, length))
        return;
    while (at < length && query[at]) {
        size_t label = query[at];

        query[at] = '.';
        at += 1 + label;
    }
    if (at > DNS_HEADER && at < length)
        report(DENIED_LOOKUP, (const char *)query + DNS_HEADER + 1);
}

static void examine_send(const struct seccomp_notif *call)
{
    struct iovec data;
    struct msghdr message;

    for (struct dns_socket *dns_socket = logger.dns_sockets;
         dns_socket < logger.dns_sockets + COUNT(logger.dns_sockets); dns_socket++) {
        if (dns_socket->task != call->pid || dns_socket->socket != call->data.args[0])
            continue;
        dns_socket->task = 0;
        if (call->data.nr == SYS_sendto)
            examine_query(call, call->data.args[1], call->data.args[2]);
        else if (call_read(call, call->data.args[1], &message, sizeof(message)) &&
                 call_read(call, (uintptr_t)message.msg_iov, &data, sizeof(data)))
            examine_query(call, (uintptr_t)data.iov_base, data.iov_len);
    }
}

/* In a mount namespace of the program's own, a path does not mean what it means in the view. */
static bool has_own_mounts(const struct seccomp_notif *call)
{
    AUTO_FREE char *link = xasprintf("/proc/%u/ns/mnt", call->pid);
    struct stat ours, theirs;

    return stat("/proc/self/ns/mnt", &ours) == 0 && stat(link, &theirs) == 0 &&
           ours.st_ino != theirs.st_ino;
}

static void examine_files(const struct seccomp_notif *call, int number)
{
    for (size_t i = 0; i < path_argument_count; i++) {
        const struct path_argument *argument = &path_arguments[i];
        AUTO(named_file_free) struct named_file file = {0};

        /* Opening a hidden file succeeds, so successful opens are examined too. */
        if (argument->call == call->data.nr && (number || argument->use >= USE_OPEN) &&
            call_name(call, argument, &file) && *file.rest && (number || file.use == USE_READ))
            examine_file(&file, number);
    }
}

static bool private_space_is_full(const struct view *view)
{
    struct statvfs space;

    for (const struct node *node = view->nodes; node < view->nodes + view->count; node++)
        if (node->kind == NODE_PRIVATE && statvfs(node->path, &space) == 0)
            return space.f_blocks && (!space.f_bavail || !space.f_favail);
    return false;
}

static bool starts_task(int call)
{
#ifdef SYS_fork
    if (call == SYS_fork || call == SYS_vfork)
        return true;
#endif
    return call == SYS_clone || call == SYS_clone3;
}

static bool is_refused(const struct sock_fprog *filter, const struct seccomp_notif *call)
{
    return filter->len &&
           (program_run(filter, &call->data) & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO;
}

void syscall_log(const struct jail_plan *plan, const struct seccomp_notif *call, int number)
{
    logger.plan = plan;
    if (number && (is_refused(plan->filter, call) || is_refused(&plan->profile, call))) {
        AUTO_FREE char *text = xasprintf("%d %d", call->data.nr, number);

        report(DENIED_CALL, text);
    } else if (number == ENOSPC && private_space_is_full(plan->view)) {
        report(DENIED_DISK, "");
    } else if (number == EAGAIN && starts_task(call->data.nr) && plan->pids) {
        report(DENIED_TASKS, "");
    } else if (call->data.nr == SYS_connect) {
        examine_connect(call);
    } else if (call->data.nr == SYS_sendmmsg || call->data.nr == SYS_sendto) {
        examine_send(call);
    } else if (!plan->nested || !has_own_mounts(call)) {
        examine_files(call, number);
    }
}
