#include "engine/wasm/code.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/processor.h"
#include "engine/wasm/source.h"

/* The engine file's stamp covers Wasmtime's version and all settings but fuel and memory. */
static char *describe_settings(const char *engine, const struct wasm_policy *options)
{
    struct stat status = {0};
    char stamp[SEAL_SIZE];

    stat(engine, &status);
    file_stamp(&status, stamp);
    return xasprintf("sbx compiled module 1\n%s\n%s%d %d\n%s", engine, stamp,
                     options->fuel.value > 0, options->policy.memory.value > 0, processor_model());
}

static int look_up(struct code *code, const char *key, struct error *error)
{
    int usable = entry_locate(&code->entry, "wasm", key, "SBX_WASM_CACHE_SIZE", error);
    struct statvfs system;

    code->cacheable =
        usable > 0 && fstatvfs(code->entry.folder, &system) == 0 && !(system.f_flag & ST_NOEXEC);
    code->cached = code->cacheable && entry_open(&code->entry);
    return usable < 0 ? -1 : 0;
}

/* Past the caller's RLIMIT_FSIZE, the copy must fail and not kill the runner. */
static int copy_source(int file, const char *path, const char *settings, int copy, char *key,
                       struct error *error)
{
    sighandler_t before = signal(SIGXFSZ, SIG_IGN);
    int result = source_digest(file, path, settings, copy, key, error);

    signal(SIGXFSZ, before);
    return result;
}

int code_find(struct code *code, int file, const struct wasm_policy *options, const char *engine,
              struct error *error)
{
    const char *path = options->policy.command[0];
    AUTO_FREE char *settings = describe_settings(engine, options);
    char key[KEY_LENGTH + 1];

    if (lseek(file, 0, SEEK_SET) == 0) {
        if (source_digest(file, path, settings, -1, key, error) < 0 ||
            look_up(code, key, error) < 0)
            return -1;
        if (code->cached)
            return 0;
        close_fd(&code->entry.folder);
        lseek(file, 0, SEEK_SET);
    }
    /* The file may have changed since it was hashed, so hash and compile one sealed copy. */
    AUTO_CLOSE int source = memfd_create("source", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    AUTO_CLOSE int compiled = memfd_create("compiled", MFD_CLOEXEC | MFD_ALLOW_SEALING);

    if (source < 0 || compiled < 0)
        return fail_errno(error, "cannot make room for '%s'", path);
    if (copy_source(file, path, settings, source, key, error) < 0 || look_up(code, key, error) < 0)
        return -1;
    code->source = code->cached ? 0 : take_fd(&source);
    code->compiled = code->cached || !code->cacheable ? 0 : take_fd(&compiled);
    return 0;
}

static int copy_all(int to, int from)
{
    off_t offset = 0;
    ssize_t sent;

    while ((sent = sendfile(to, from, &offset, 1 << 30)) > 0)
        continue;
    return sent < 0 || offset == 0 ? -1 : 0;
}

void code_keep(struct code *code)
{
    const int sealed = F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK;
    AUTO_CLOSE int compiled = code->compiled ?: -1;
    struct error error;

    code->compiled = 0;
    if (compiled < 0 || (fcntl(compiled, F_GET_SEALS) & sealed) != sealed ||
        entry_lock(&code->entry, 5 * SECOND, &error) < 0)
        return;
    AUTO_CLOSE int file = entry_open(&code->entry) ? -1 : entry_begin(&code->entry);

    if (file >= 0 && copy_all(file, compiled) == 0)
        entry_commit(&code->entry, file);
    entry_unlock(&code->entry);
}
