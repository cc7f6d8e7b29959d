#include "jail/observer/observer.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "jail/observer/parts.h"
#include "seccomp/program.h"

/* Newer than the oldest headers that sbx builds with. */
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, uint64_t)
enum { FLAG_WAIT_KILLABLE = 1 << 5, FLAG_SYNC_WAKE_UP = 1 };

enum { STACK_SIZE = 512 << 10 };

static struct {
    sem_t running, listening;
    pid_t task;
    int listener;
} mender;

static pthread_mutex_t busy = PTHREAD_MUTEX_INITIALIZER;

static void mend_call(const struct seccomp_notif *call)
{
    AUTO(named_file_free) struct named_file first = {0};
    AUTO(named_file_free) struct named_file second = {0};
    const struct path_argument *row = path_arguments;

    /* The filter stops only calls that have one. */
    while (row->call != call->data.nr)
        row++;
    if (!call_name(call, row, &first))
        return;
    if (row->use != USE_MOVE)
        mend_file(&first);
    else if (call_name(call, row + 1, &second))
        mend_rename(&first, &second, call->data.nr == SYS_renameat2 ? call->data.args[4] : 0);
}

static void answer(const struct seccomp_notif *call)
{
    struct seccomp_notif_resp response = {.id = call->id,
                                          .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};

    if (call->pid != 1) {
        pthread_mutex_lock(&busy);
        mend_call(call);
        pthread_mutex_unlock(&busy);
    }
    ioctl(mender.listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

void mender_await(void)
{
    pthread_mutex_lock(&busy);
    pthread_mutex_unlock(&busy);
}

static void *serve(void *unused)
{
    (void)unused;
    mender.task = gettid();
    sem_post(&mender.running);
    sem_wait(&mender.listening);
    /* A caller then hands us its own CPU, which is several times as fast. */
    ioctl(mender.listener, NOTIF_SET_FLAGS, (uint64_t)FLAG_SYNC_WAKE_UP);
    for (;;) {
        struct seccomp_notif call = {0};

        if (ioctl(mender.listener, SECCOMP_IOCTL_NOTIF_RECV, &call) == 0)
            answer(&call);
        else if (errno != ENOENT && errno != EINTR)
            _exit(STATUS_FAILED);
    }
}

static int start_thread(void)
{
    pthread_attr_t attributes;
    pthread_t thread;

    sem_init(&mender.running, 0, 0);
    sem_init(&mender.listening, 0, 0);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    errno = pthread_create(&thread, &attributes, serve, NULL);
    return errno ? -1 : sem_wait(&mender.running);
}

/* It lies on top of the jail's filter, whose refusals come first. */
static struct sock_fprog make_filter(void)
{
    struct sock_fprog program = {0};

    program_add(&program, LOAD(nr));
    for (size_t i = 0; i < path_argument_count; i++)
        if (mend_needs(&path_arguments[i])) {
            program_add(&program, JUMP(BPF_JEQ, (uint32_t)path_arguments[i].call, 0, 1));
            program_add(&program, RETURN(SECCOMP_RET_USER_NOTIF));
        }
    /* A thread's number reaches the limits of its whole process, which are init's. */
    program_add(&program, JUMP(BPF_JEQ, SYS_prlimit64, 0, 3));
    program_add(&program, LOAD(args[0]));
    program_add(&program, JUMP(BPF_JEQ, (uint32_t)mender.task, 0, 1));
    program_add(&program, RETURN(SECCOMP_RET_ERRNO | EPERM));
    program_add(&program, RETURN(SECCOMP_RET_ALLOW));
    return program;
}

static int listen_to_calls(void)
{
    const unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER;
    struct sock_fprog filter = make_filter();
    /* Once a call has been taken up, no signal is to interrupt it. That came with Linux 5.19. */
    long fd = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | FLAG_WAIT_KILLABLE, &filter);

    if (fd < 0 && errno == EINVAL)
        fd = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
    free(filter.filter);
    return (int)fd;
}

int mender_start(const struct jail_plan *plan, struct error *error)
{
    mend_prepare(plan);
    /* Before the filter, so that its own calls do not stop. */
    if (start_thread() < 0)
        return fail_errno(error, "cannot start a thread in the sandbox's init");
    mender.listener = listen_to_calls();
    if (mender.listener >= 0) {
        sem_post(&mender.listening);
        return mender.listener;
    }
    fail_errno(error, "cannot watch system calls for --cow or --image");
    if (errno == EBUSY)
        error_remedy(error, "something around sbx, such as a container's manager, does so");
    return -1;
}
