/* Threads of the relay that list folders for FILES_NOTIFY_PREFETCH. Each listing must be asked for
 * before the program asks for its next file, and git looks at many folders at once. */
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "engine/vm/files.h"
#include "vm.h"

enum { THREADS = 12, STACK_SIZE = 64 << 10 };

static int device, notices[2]; /* a pipe that keeps each write apart */

static void drop_listing(uint64_t node)
{
    const struct {
        struct fuse_out_header header;
        struct fuse_notify_inval_inode_out range;
    } message = {{sizeof(message), FUSE_NOTIFY_INVAL_INODE, 0}, {.ino = node}};

    (void)!write(device, &message, sizeof(message));
}

static void list(const char *path)
{
    char entries[8192], source[sizeof(LIVE_TAG) + PIPE_BUF];

    snprintf(source, sizeof(source), LIVE_TAG "%s", path);
    AUTO_CLOSE int folder = open(source, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    while (getdents64(folder, entries, sizeof(entries)) > 0)
        continue;
    /* The listing has outdated the folder's time of access, and to ask from here is faster. */
    fstat(folder, &(struct stat){0});
}

static void *run(void *unused)
{
    struct files_prefetch notice;

    while (read(notices[0], &notice, sizeof(notice)) > 0) {
        if (notice.listed_node)
            drop_listing(notice.listed_node);
        list(notice.path);
    }
    return unused;
}

int prefetch_start(int fuse_device)
{
    pthread_attr_t attributes;
    pthread_t thread;

    device = fuse_device;
    if (pipe2(notices, O_DIRECT | O_CLOEXEC) < 0 ||
        fcntl(notices[1], F_SETFL, O_DIRECT | O_NONBLOCK) < 0 ||
        pthread_attr_init(&attributes) != 0 ||
        pthread_attr_setstacksize(&attributes, STACK_SIZE) != 0)
        return -1;
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&thread, &attributes, run, NULL) != 0)
            return -1;
    return 0;
}

void prefetch_ask(const void *notice, size_t length)
{
    (void)!write(notices[1], notice, length);
}
