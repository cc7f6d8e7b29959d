#include "engine/vm/template.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/units.h"
#include "engine/vm/accel.h"
#include "engine/vm/saver.h"
#include "state/cache.h"

#define FORMAT "sbx template 1"
#define DEFAULT_CACHE_SIZE (UINT64_C(1) << 30)
#define UNFINISHED "unfinished"

enum { PAGE = 4096, MOST_STATE = 16 << 20 };

static void stamp(const struct stat *status, char text[SEAL_SIZE])
{
    snprintf(text, SEAL_SIZE, "%ju %jd %jd.%09ld %jd.%09ld\n", (uintmax_t)status->st_ino,
             (intmax_t)status->st_size, (intmax_t)status->st_mtim.tv_sec, status->st_mtim.tv_nsec,
             (intmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
}

/* FNV-1a, 128 bits wide. Every input is the caller's own, so it need not resist an attacker. */
static void mix(unsigned __int128 *hash, const char *text)
{
    const unsigned __int128 prime = ((unsigned __int128)1 << 88) + 0x13b;

    do
        *hash = (*hash ^ (unsigned char)*text) * prime;
    while (*text++);
}

static void mix_file(unsigned __int128 *hash, const char *path)
{
    struct stat status = {0};
    char text[SEAL_SIZE];

    stat(path, &status);
    stamp(&status, text);
    mix(hash, path);
    mix(hash, text);
}

static char *make_key(const struct parts *parts)
{
    /* The command line holds the whole shape. */
    AUTO(strings_free)
    struct strings line = parts->monitor->command(&parts->installation, &parts->machine,
                                                  START_TO_SAVE, KERNEL_OPTIONS);
    unsigned __int128 hash = (unsigned __int128)0x6c62272e07bb0142 << 64 | 0x62b821756295c58d;
    struct utsname host = {0};

    mix(&hash, FORMAT);
    for (size_t i = 0; i < line.count; i++)
        mix(&hash, line.items[i]);
    mix_file(&hash, parts->installation.program);
    for (size_t i = 0; i < parts->installation.data.count; i++)
        mix_file(&hash, parts->installation.data.items[i]);
    mix_file(&hash, parts->kernel);
    mix_file(&hash, parts->initramfs);
    mix(&hash, processor_model());
    /* The host's kernel decides what KVM offers. */
    uname(&host);
    mix(&hash, host.release);
    return xasprintf("%016jx%016jx", (uintmax_t)(hash >> 64), (uintmax_t)hash);
}

bool template_matches(const struct template *template, int fd)
{
    char text[SEAL_SIZE];
    struct stat status;

    if (fstat(fd, &status) < 0)
        return false;
    stamp(&status, text);
    return streq(text, template->seal);
}

static bool open_sealed(struct template *template, int folder)
{
    const char *key = path_name(template->path);
    AUTO_FREE char *name = xasprintf("%s.seal", key);
    AUTO_CLOSE int seal = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    AUTO_CLOSE int file = openat(folder, key, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);

    /* Locked first: eviction removes the name under its lock, and that breaks the seal. */
    memset(template->seal, 0, SEAL_SIZE);
    if (seal < 0 || file < 0 || (flock(file, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK) ||
        read(seal, template->seal, SEAL_SIZE - 1) <= 0 || !template_matches(template, file))
        return false;
    futimens(seal, NULL);
    template->fd = take_fd(&file);
    return true;
}

void template_discard(const struct template *template)
{
    AUTO_FREE char *seal = xasprintf("%s.seal", template->path);

    unlink(seal);
}

static bool is_zero(const char *page)
{
    return !*page && memcmp(page, page + 1, PAGE - 1) == 0;
}

static int copy_data(int to, const char *memory, off_t start, off_t end)
{
    for (off_t run = start; start < end; start = run) {
        bool zero = is_zero(memory + start);

        while (run < end && is_zero(memory + run) == zero)
            run += PAGE;
        if (!zero && (lseek(to, start, SEEK_SET) < 0 ||
                      write_all(to, memory + start, (size_t)(run - start)) < 0))
            return -1;
    }
    return 0;
}

static int copy_memory(int to, int from, uint64_t size)
{
    char *memory = mmap(NULL, size, PROT_READ, MAP_SHARED, from, 0);
    int result = 0;

    if (memory == MAP_FAILED)
        return -1;
    for (off_t start, end = 0; result == 0 && (start = lseek(from, end, SEEK_DATA)) >= 0;) {
        end = lseek(from, start, SEEK_HOLE);
        result = end < 0 || (uint64_t)end > size ? -1 : copy_data(to, memory, start, end);
    }
    munmap(memory, size);
    return result;
}

static int create(int folder, const char *name)
{
    unlinkat(folder, name, 0);
    return openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static int store(int folder, const char *key, const struct parts *parts, int memory, int state)
{
    AUTO_FREE char *seal_name = xasprintf("%s.seal", key);
    AUTO_CLOSE int file = create(folder, UNFINISHED);
    size_t length = 0;
    AUTO_FREE char *bytes = lseek(state, 0, SEEK_SET) ? NULL : read_all(state, MOST_STATE, &length);
    char text[SEAL_SIZE];
    struct stat status;

    /* Root's sandbox reads it as a stranger. The folder keeps others out. */
    if (file < 0 || !bytes || fchmod(file, 0444) < 0 ||
        copy_memory(file, memory, parts->machine.memory) < 0 ||
        lseek(file, (off_t)parts->machine.memory, SEEK_SET) < 0 ||
        write_all(file, bytes, length) < 0 || fsync(file) < 0 ||
        renameat(folder, UNFINISHED, folder, key) < 0 || fstat(file, &status) < 0)
        return -1;
    AUTO_CLOSE int seal = create(folder, seal_name);

    stamp(&status, text);
    return seal < 0 || fchmod(seal, 0600) < 0 ? -1 : write_all(seal, text, strlen(text));
}

/* A template of someone else's would run our command. */
static int open_own_folder(char **path, struct error *error)
{
    AUTO_FREE char *cache = cache_path();
    struct stat status;

    if (!cache)
        return fail(error, "there is no cache folder: set HOME or SBX_CACHE_DIR");
    if (stat(cache, &status) < 0 && (cache_make(cache) < 0 || stat(cache, &status) < 0))
        return fail_errno(error, "cannot make '%s'", cache);
    /* Under sudo the cache may be another user's, who must keep the usual name. */
    AUTO_FREE char *spelled = status.st_uid == geteuid() ? path_join(cache, "vm")
                                                         : xasprintf("%s/vm-%u", cache, geteuid());

    if (mkdir(spelled, 0700) == 0)
        chmod(spelled, 0700);
    *path = realpath(spelled, NULL);
    AUTO_CLOSE int folder = *path ? open(*path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

    if (folder < 0 || fstat(folder, &status) < 0)
        return fail_errno(error, "cannot open '%s'", spelled);
    if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)))
        return fail(error, "'%s' can be written by another user", spelled);
    return take_fd(&folder);
}

/* Not a blocking lock: its holder may have been stopped, or be a sandbox that sees the cache. */
static int lock_folder(int folder, usec_t patience)
{
    const struct timespec pause = to_timespec(10 * MILLISECOND);
    const usec_t deadline = deadline_in(patience);

    while (flock(folder, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK || now() >= deadline)
            return -1;
        nanosleep(&pause, NULL);
    }
    return 0;
}

/* What is sure to fail is not worth a boot at every run. */
static int check_room(int folder, const struct parts *parts, struct error *error)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < parts->machine.memory + MOST_STATE)
        return fail(error, "the limit on file size is too low");
    if (faccessat(folder, ".", W_OK, 0) < 0)
        return fail_errno(error, "cannot write to the cache");
    return 0;
}

static int make(struct template *template, int folder, const struct parts *parts, uint64_t cap,
                struct error *error)
{
    AUTO_CLOSE int memory = memfd_create("memory", MFD_CLOEXEC);
    AUTO_CLOSE int state = memfd_create("state", MFD_CLOEXEC);

    if (memory < 0 || state < 0)
        return fail_errno(error, "cannot make the guest's memory");
    if (save_machine(parts, memory, state, error) < 0)
        return -1;
    if (store(folder, path_name(template->path), parts, memory, state) == 0 &&
        open_sealed(template, folder))
        template->use = TEMPLATE_MADE;
    else
        fail_errno(error, "cannot write '%s'", template->path);
    unlinkat(folder, UNFINISHED, 0);
    cache_trim(folder, ".seal", cap);
    return 0;
}

int template_get(struct template *template, const struct parts *parts, struct error *error)
{
    const char *chosen_cap = getenv("SBX_VM_CACHE_SIZE");
    uint64_t cap = DEFAULT_CACHE_SIZE;
    AUTO_FREE char *path = NULL;

    *template = (struct template){.fd = -1};
    if (chosen_cap && *chosen_cap && parse_size(chosen_cap, &cap, error) < 0)
        return error_context(error, "SBX_VM_CACHE_SIZE");
    AUTO_CLOSE int folder = open_own_folder(&path, error);
    AUTO_FREE char *key = make_key(parts);

    if (folder < 0)
        return 0;
    template->path = path_join(path, key);
    if (!open_sealed(template, folder)) {
        if (check_room(folder, parts, error) < 0)
            return 0;
        if (lock_folder(folder, parts->patience) < 0) {
            fail_errno(error, "cannot lock '%s'", path);
            return 0;
        }
        if (!open_sealed(template, folder))
            return make(template, folder, parts, cap ?: UINT64_MAX, error);
    }
    template->use = TEMPLATE_REUSED;
    return 0;
}
