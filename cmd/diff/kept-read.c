#include "changes/kept.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "changes/manifest.h"
#include "cmd/diff/content.h"
#include "cmd/diff/unpack.h"

static ssize_t read_piece(void *fd, char *into, size_t room, struct error *error)
{
    ssize_t got = read(*(int *)fd, into, room);

    return got < 0 ? fail_errno(error, "cannot read their list") : got;
}

static int read_manifest(struct changeset *set, int fd, struct error *error)
{
    struct manifest_reader reader = {set, .lacks_new_hashes = true};

    changeset_free(set);
    lseek(fd, 0, SEEK_SET);
    return manifest_read(&reader, read_piece, &fd, error);
}

static int read_stored_manifest(struct changeset *set, const struct stored *stored,
                                struct error *error)
{
    AUTO_CLOSE int file = openat(stored->fd, STORED_MANIFEST, O_RDONLY | O_CLOEXEC);

    return read_manifest(set, file, error);
}

static int list_afresh(struct changeset *set, const struct stored *stored, bool is_running,
                       struct error *error)
{
    AUTO_CLOSE int file = memfd_create("manifest", MFD_CLOEXEC);
    const struct collection collection = {stored, is_running, .manifest = file, .archive = -1};
    const struct collected *collected;

    if (file < 0)
        return fail_errno(error, "cannot make a file in memory");
    return changes_collect(&collection, &collected, error) < 0 ? -1
                                                               : read_manifest(set, file, error);
}

/* A killed runner has written no manifest, and a full disk may have no room for one. */
static int list_layers(struct changeset *set, const struct stored *stored, bool is_running,
                       struct error *error)
{
    const struct collected *collected;

    if (is_running)
        return list_afresh(set, stored, true, error);
    if (read_stored_manifest(set, stored, error) == 0)
        return 0;
    stored_check_boot(stored);
    if (kept_write(stored, false, &collected, error) == 0)
        return read_stored_manifest(set, stored, error);
    return list_afresh(set, stored, false, error);
}

static int find_layers(struct changeset *set, const struct strings *sources, struct error *error)
{
    for (struct change *change = set->items; change < set->items + set->count; change++) {
        AUTO_FREE char *path = path_join(set->folder, change->path);

        while (change->layer < sources->count && !path_under(path, sources->items[change->layer]))
            change->layer++;
        if (change->layer == sources->count ||
            !path_under(sources->items[change->layer], set->folder))
            return fail(error, "'%s' lies in none of their layers", change->path);
    }
    return 0;
}

int kept_read(struct review *review, const struct stored *stored, bool is_running,
              struct error *error)
{
    AUTO_CLOSE int archive = openat(stored->fd, STORED_ARCHIVE, O_RDONLY | O_CLOEXEC);

    if (archive >= 0) {
        review->spool = spool_open(error);
        return review->spool < 0
                   ? -1
                   : changes_unpack(&review->set, archive, review->spool, UINT64_MAX, error);
    }
    review->stored = stored;
    review->is_running = is_running;
    review->uppers = xcalloc(stored->sources.count, sizeof(*review->uppers));
    for (size_t i = 0; i < stored->sources.count; i++)
        review->uppers[i] = layer_open_upper(stored, i, O_PATH);
    if (list_layers(&review->set, stored, is_running, error) < 0)
        return -1;
    return find_layers(&review->set, &stored->sources, error);
}
