/* A worker of --serve: a process that takes one request at a time, each in a store of its own.
 *
 * Any failure ends the worker, and pool.c forks another. So the limit on time is just SIGALRM,
 * which also reaches a module that sleeps or is blocked in a call. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "engine.h"
#include "engine/wasm/exchange.h"

/* A worker then exits, which frees whatever has built up in Wasmtime's threads and heap. */
enum { MOST_REQUESTS = 2000 };

/* How much of the reply's buffer stays in memory between requests. */
enum { KEPT_SIZE = 64 << 10 };

static int frontend = -1;

/* Mapped, since budget.c would count a block of the heap as the module's. */
static struct reply {
    struct reply_header header;
    char data[];
} * reply;

static uint64_t written; /* to both streams */

/* Wasmtime may write from another thread. What a component has not flushed may come after its end,
 * and must not reach the next client. */
struct stream {
    int fd;
    unsigned instance;
};

static unsigned instance;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void count_output(size_t size)
{
    written += size;
    if (written > job.max_output)
        end_serving(xasprintf("too much output (--max-output %s)", format_size(job.max_output)));
}

static void take_write(const struct stream *stream, const unsigned char *data, size_t size)
{
    count_output(size);
    if (stream->fd == STDERR_FILENO) {
        write_all(STDERR_FILENO, data, size);
    } else {
        memcpy(reply->data + reply->header.size, data, size);
        reply->header.size += size;
    }
}

static ptrdiff_t on_write(void *context, const unsigned char *data, size_t size)
{
    const struct stream *stream = context;

    pthread_mutex_lock(&lock);
    if (stream->instance == instance)
        take_write(stream, data, size);
    pthread_mutex_unlock(&lock);
    return (ptrdiff_t)size;
}

static struct stream *stream_new(int fd)
{
    struct stream *stream = xcalloc(1, sizeof(*stream));

    *stream = (struct stream){fd, instance};
    return stream;
}

#ifdef HAVE_WASI_TAKE_STDOUT
/* From build-aux/wasmtime/lib.rs. */
void sbx_wasi_config_take_stdout(wasi_config_t *config,
                                 void (*take)(const unsigned char *data, size_t size));

static void on_stdout(const unsigned char *data, size_t size)
{
    on_write(&(struct stream){STDOUT_FILENO, instance}, data, size);
}
#endif

static void open_streams(wasi_config_t *wasi)
{
#ifdef HAVE_WASI_TAKE_STDOUT
    sbx_wasi_config_take_stdout(wasi, on_stdout);
#else
    wasi_config_set_stdout_custom(wasi, on_write, stream_new(STDOUT_FILENO), free);
#endif
    wasi_config_set_stderr_custom(wasi, on_write, stream_new(STDERR_FILENO), free);
}

static void close_streams(void)
{
    pthread_mutex_lock(&lock);
    instance++;
    pthread_mutex_unlock(&lock);
}

static void map_reply(void)
{
    reply = mmap(NULL, sizeof(*reply) + job.max_output, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (reply == MAP_FAILED)
        end_refusing(STATUS_FAILED, "cannot make room for its output; lower --max-output");
}

/* Takes over `body`. */
static void run_instance(const char *name, char *const *arguments, char *const *variables,
                         wasm_byte_vec_t *body)
{
    wasi_config_t *wasi = wasi_config_new();

    set_alarm(job.timeout);
    written = reply->header.size = 0;
    wasi_config_set_stdin_bytes(wasi, body);
    open_streams(wasi);
    store_make(wasi, name, arguments, variables);
    (job.module ? module_run : component_run)();
    store_delete();
    close_streams();
    set_alarm(0);
}

/* The frontend closes the channel when it no longer needs this worker. */
static void receive(void *data, size_t size)
{
    for (char *next = data; size;) {
        ssize_t got = read(frontend, next, size);

        if (got <= 0)
            _exit(EXIT_SUCCESS);
        next += got;
        size -= (size_t)got;
    }
}

static void send_output(enum reply_kind kind)
{
    size_t size = sizeof(*reply) + reply->header.size;

    reply->header.kind = kind;
    if (write_all(frontend, reply, size) < 0)
        _exit(EXIT_SUCCESS);
    if (size > KEPT_SIZE)
        madvise(reply, size, MADV_DONTNEED);
}

static _Noreturn void worker_end(const char *reason)
{
    const struct reply_header header = {REPLY_FAILURE,
                                        reason ? strnlen(reason, LONGEST_REASON) : 0};

    if (!reason)
        send_output(REPLY_LAST_OUTPUT);
    else if (write_all(frontend, &header, sizeof(header)) == 0)
        write_all(frontend, reason, header.size);
    _exit(EXIT_SUCCESS);
}

static void take_request(void)
{
    AUTO(strings_free) struct strings arguments = {0};
    AUTO(strings_free) struct strings variables = {0};
    struct request_header header;
    wasm_byte_vec_t body;

    receive(&header, sizeof(header));
    if (header.texts_size > LARGEST_MESSAGE || header.body_size > LARGEST_MESSAGE)
        worker_end("the request is too large");
    AUTO_FREE char *texts = xcalloc(header.texts_size + 1, 1);

    receive(texts, header.texts_size);
    wasm_byte_vec_new_uninitialized(&body, header.body_size);
    receive(body.data, body.size);
    for (const char *text = texts; text < texts + header.texts_size; text += strlen(text) + 1)
        strings_add(arguments.count < header.argument_count ? &arguments : &variables, text);
    run_instance(texts, arguments.count ? arguments.items + 1 : NULL, variables.items, &body);
}

_Noreturn void worker_run(int channel)
{
    frontend = channel;
    job.end_request = worker_end;
    map_reply();
    for (int count = 1; count < MOST_REQUESTS; count++) {
        take_request();
        send_output(REPLY_OUTPUT);
    }
    take_request();
    worker_end(NULL);
}

_Noreturn void worker_try(void)
{
    wasm_byte_vec_t body;

    job.is_trial = true;
    map_reply();
    wasm_byte_vec_new_empty(&body);
    run_instance("/", NULL, NULL, &body);
    _exit(EXIT_SUCCESS);
}
