#include "jail/observer/observer.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "jail/observer/parts.h"

/* Newer than the oldest headers that sbx builds with. */
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, uint64_t)
enum { FLAG_WAIT_KILLABLE = 1 << 5, FLAG_SYNC_WAKE_UP = 1 };

enum { STACK_SIZE = 512 << 10 };

static struct {
    const struct jail_plan *plan;
    struct watch_list list;
    bool mends;
    sem_t confined, listening;
    pid_t task;
    int listener;
    struct error *error; /* until `confined` */
} observer;

bool observer_is_needed(const struct jail_plan *plan)
{
    return plan->notes || view_has_copies(plan->view);
}

static void look_at(const struct seccomp_notif *call)
{
    for (size_t i = 0; i < path_argument_count; i++) {
        const struct path_argument *argument = &path_arguments[i];
        AUTO(named_file_free) struct named_file file = {0};

        if (argument->call != call->data.nr || !call_name(call, argument, &file))
            continue;
        if (observer.mends)
            mend_file(call, argument, &file);
        if (observer.plan->notes)
            witness_file(&file);
    }
    if (observer.plan->notes)
        witness_call(call);
}

static void answer(const struct seccomp_notif *call)
{
    struct seccomp_notif_resp response = {.id = call->id};
    bool from_init = call->pid == 1;

    if (watch_has(&observer.list, call->data.nr)) {
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        if (!from_init)
            look_at(call);
    } else {
        response.error = -filter_refusal(observer.plan->filter, &call->data);
        if (!from_init)
            witness_refusal(call, -response.error);
    }
    ioctl(observer.listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

static void *observe(void *unused)
{
    bool confined =
        !observer.plan->notes || filter_load(observer.plan->filter, observer.error) == 0;

    observer.task = confined ? gettid() : -1;
    sem_post(&observer.confined);
    if (!confined)
        return unused;
    sem_wait(&observer.listening);
    /* A caller then hands us its own CPU, which is several times as fast. */
    ioctl(observer.listener, NOTIF_SET_FLAGS, (uint64_t)FLAG_SYNC_WAKE_UP);
    for (;;) {
        struct seccomp_notif call = {0};

        if (ioctl(observer.listener, SECCOMP_IOCTL_NOTIF_RECV, &call) == 0)
            answer(&call);
        else if (errno != ENOENT && errno != EINTR)
            _exit(STATUS_FAILED);
    }
}

static int start_thread(struct error *error)
{
    pthread_attr_t attributes;
    pthread_t thread;

    sem_init(&observer.confined, 0, 0);
    sem_init(&observer.listening, 0, 0);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    errno = pthread_create(&thread, &attributes, observe, NULL);
    if (errno)
        return fail_errno(error, "cannot start a thread in the sandbox's init");
    sem_wait(&observer.confined);
    return observer.task < 0 ? -1 : 0;
}

static int listen_to(const struct sock_fprog *filter)
{
    const unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER;
    /* Once a call has been taken up, no signal is to interrupt it. That came with Linux 5.19. */
    long fd = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | FLAG_WAIT_KILLABLE, filter);

    if (fd < 0 && errno == EINVAL)
        fd = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, filter);
    return (int)fd;
}

int observer_start(const struct jail_plan *plan, struct error *error)
{
    observer.plan = plan;
    observer.error = error;
    observer.mends = view_has_copies(plan->view);
    if (observer.mends)
        mend_prepare(plan, &observer.list);
    if (plan->notes)
        witness_prepare(plan, &observer.list);
    /* A refusal beats a notification, so to hear of refusals this thread must do without the
     * plan's own filter. Ours then holds all its rules. */
    if ((!plan->notes && filter_load(plan->filter, error) < 0) || start_thread(error) < 0)
        return -1;
    struct sock_fprog filter =
        watch_filter(&observer.list, plan->notes ? plan->filter : NULL, observer.task);

    observer.listener = listen_to(&filter);
    if (observer.listener < 0) {
        fail_errno(error, "cannot watch system calls for %s", plan->notes ? "--explain" : "--cow");
        if (errno == EBUSY)
            error_remedy(error, "something around sbx, such as a container's manager, does so");
    } else {
        sem_post(&observer.listening);
    }
    free(filter.filter);
    return observer.listener;
}
