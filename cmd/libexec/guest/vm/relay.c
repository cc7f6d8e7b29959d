/* The relay between /dev/fuse and the host's file server; see engine/vm/files.h. Its threads
 * share their memory because an emulator takes long to switch between address spaces. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "engine/vm/files.h"
#include "vm.h"

enum { PAGE = 4096 };

/* A shorter read is faster through the port. */
enum { LEAST_FOR_SLOT = 6 * PAGE };

/* Most replies come sooner than the processor could be put to sleep and woken. */
enum { POLLS_FOR_REPLY = 50 };

enum { EVENT_DEVICE, EVENT_PORT, EVENT_WAITER, EVENT_COUNT };

static struct relay_fds fds;
static int to_waiter, from_relay; /* a pipe for the messages with FILES_MAY_WAIT */
static struct queue for_host, from_host, for_waiter;
static unsigned polls_left;
static uint64_t slots[FILES_SLOTS]; /* the `unique` of the request that has each, or 0 */

/* Returns false if there was nothing to read. */
static bool receive(struct queue *queue, int fd, size_t most)
{
    const ssize_t got = read(fd, queue_reserve(queue, most), most);

    queue->end += got > 0 ? (size_t)got : 0;
    return got > 0;
}

static void send_queued(struct queue *queue, int fd)
{
    for (ssize_t sent; queue_length(queue) &&
                       (sent = write(fd, queue->data + queue->start, queue_length(queue))) > 0;)
        queue_drop(queue, (size_t)sent);
}

/* Takes the next message, if it is whole. It is good until the queue is next added to. */
static char *take_message(struct queue *queue, struct fuse_out_header *header)
{
    char *message = queue->data + queue->start;

    if (queue_length(queue) < sizeof(*header))
        return NULL;
    memcpy(header, message, sizeof(*header));
    if (queue_length(queue) < header->len)
        return NULL;
    queue_drop(queue, header->len);
    return message;
}

/* The kernel refuses a message about a file that it has dropped, which does no harm. */
static void deliver(const void *message, size_t length)
{
    (void)!write(fds.device, message, length);
}

static void deliver_error(uint64_t unique, int number)
{
    const struct fuse_out_header header = {sizeof(header), -number, unique};

    deliver(&header, sizeof(header));
}

static void *run_waiter(void *unused)
{
    struct fuse_out_header header;
    struct queue input = {0};

    while (receive(&input, from_relay, PIPE_BUF))
        for (const char *message; (message = take_message(&input, &header));)
            deliver(message, header.len);
    (void)unused;
    _exit(EXIT_FAILURE);
}

/* The index of the slot that a request has, or FILES_SLOTS. */
static size_t find_slot(uint64_t unique)
{
    size_t slot = 0;

    while (slot < FILES_SLOTS && slots[slot] != unique)
        slot++;
    return slot;
}

static void deliver_slot(size_t slot, uint32_t length)
{
    /* The header lies just before the data, which O_DIRECT needs aligned. */
    static char room[PAGE + FILES_MOST_DATA] __attribute__((aligned(PAGE)));
    const struct fuse_out_header header = {(uint32_t)sizeof(header) + length, 0, slots[slot]};
    const ssize_t whole_pages = roundup(length, PAGE);

    if (pread(fds.buffer, room + PAGE, (size_t)whole_pages, (off_t)slot * FILES_MOST_DATA) ==
        whole_pages)
        deliver(memcpy(room + PAGE - sizeof(header), &header, sizeof(header)), header.len);
    else
        deliver_error(slots[slot], EIO);
}

static void route(struct fuse_out_header header, char *message)
{
    const size_t slot = header.unique ? find_slot(header.unique & ~FILES_IN_SLOT) : FILES_SLOTS;
    uint32_t length;

    polls_left = 0;
    if (header.unique & FILES_MAY_WAIT) {
        header.unique &= ~FILES_MAY_WAIT;
        memcpy(message, &header, sizeof(header));
        memcpy(queue_reserve(&for_waiter, header.len), message, header.len);
        for_waiter.end += header.len;
    } else if (header.error == FILES_NOTIFY_PREFETCH) {
        prefetch_ask(message + sizeof(header), header.len - sizeof(header));
    } else if (slot < FILES_SLOTS && (header.unique & FILES_IN_SLOT)) {
        memcpy(&length, message + sizeof(header), sizeof(length));
        deliver_slot(slot, length);
    } else {
        deliver(message, header.len);
    }
    if (slot < FILES_SLOTS)
        slots[slot] = 0;
}

static void take_from_host(void)
{
    struct fuse_out_header header;

    /* The port gives a page at a time. */
    while (receive(&from_host, fds.port, PAGE)) {
        for (char *message; (message = take_message(&from_host, &header));)
            route(header, message);
        if (!queue_length(&from_host))
            break;
    }
}

/* The errno, or 0 for an empty reply, of a request that need not go to the host; or else -1. */
static int known_answer(const struct fuse_in_header *header)
{
    const void *argument = header + 1;

    switch (header->opcode) {
    /* These tell the kernel not to ask again. */
    case FUSE_OPEN:
    case FUSE_OPENDIR:
    case FUSE_FLUSH:
    case FUSE_INTERRUPT:
        return ENOSYS;
    case FUSE_RELEASE:
        return 0;
    case FUSE_READDIRPLUS:
        return ((const struct fuse_read_in *)argument)->offset == FILES_LAST_OFFSET ? 0 : -1;
    /* The kernel asks for each file that is written, and the mount gives capabilities no effect. */
    case FUSE_GETXATTR:
        return streq((const char *)argument + sizeof(struct fuse_getxattr_in),
                     "security.capability")
                   ? ENODATA
                   : -1;
    /* Such as that of isatty(). */
    case FUSE_IOCTL:
        return _IOC_TYPE(((const struct fuse_ioctl_in *)argument)->cmd) == _IOC_TYPE(FILES_CLOSE)
                   ? -1
                   : ENOTTY;
    default:
        return -1;
    }
}

/* The queue is empty, so the request lies at its start, and is aligned. */
static void take_from_kernel(void)
{
    if (!receive(&for_host, fds.device, FILES_MOST_BYTES))
        return;
    struct fuse_in_header *header = (void *)for_host.data;
    struct fuse_read_in *read = (void *)(header + 1);
    const int answer = known_answer(header);
    const size_t slot = find_slot(0);

    if (answer >= 0) {
        deliver_error(header->unique, answer);
        queue_drop(&for_host, header->len);
        return;
    }
    if (header->opcode != FUSE_FORGET && header->opcode != FUSE_BATCH_FORGET)
        polls_left = POLLS_FOR_REPLY;
    if (header->opcode == FUSE_READ && read->size >= LEAST_FOR_SLOT && slot < FILES_SLOTS) {
        slots[slot] = header->unique;
        read->fh = slot + 1;
    }
}

static int step(void)
{
    const bool is_sending = queue_length(&for_host);
    struct pollfd events[EVENT_COUNT] = {
        [EVENT_DEVICE] = {is_sending ? -1 : fds.device, POLLIN, 0},
        [EVENT_PORT] = {fds.port, POLLIN | (is_sending ? POLLOUT : 0), 0},
        [EVENT_WAITER] = {queue_length(&for_waiter) ? to_waiter : -1, POLLOUT, 0},
    };

    polls_left -= polls_left > 0;
    if (poll(events, EVENT_COUNT, polls_left ? 0 : -1) < 0 ||
        (events[EVENT_DEVICE].revents & POLLERR))
        return -1;
    /* The port reads as closed until the host has announced that it is open. */
    if (events[EVENT_PORT].revents & POLLHUP)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    if (events[EVENT_PORT].revents & POLLIN)
        take_from_host();
    if (events[EVENT_DEVICE].revents)
        take_from_kernel();
    send_queued(&for_host, fds.port);
    send_queued(&for_waiter, to_waiter);
    return 0;
}

/* Every program waits for the relay, which therefore must never wait for a program: neither for the
 * processor, nor for memory that only the relay could free. */
void relay_run(struct relay_fds given)
{
    pthread_t waiter;

    fds = given;
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}) < 0 ||
        prctl(PR_SET_IO_FLUSHER, 1, 0, 0, 0) < 0 || open_pipe(&from_relay, &to_waiter) < 0 ||
        fcntl(to_waiter, F_SETFL, O_NONBLOCK) < 0 || prefetch_start(fds.device) < 0 ||
        pthread_create(&waiter, NULL, run_waiter, NULL) != 0)
        _exit(EXIT_FAILURE);
    while (step() == 0)
        continue;
    _exit(EXIT_FAILURE);
}
