#include "cmd/image/members.h"

#include <stdlib.h>
#include <unistd.h>

#include "cmd/image/cursor.h"
#include "cmd/image/tarball.h"
#include "image/fields.h"

enum { MOST_MEMBERS = 1 << 14, MOST_OTHER_ENTRIES = 8, MOST_LINKS = 8 };

/* One pass over an archive. */
struct pass {
    bool keeps_all;       /* keep every file, not only the usual names */
    size_t other_entries; /* entries with unexpected names */
    bool is_unusual;      /* many of those came before any blob */
};

static bool starts_with_digest(const char *path)
{
    const char *hex = after_prefix(path, "sha256:") ?: path;

    return strspn(hex, "0123456789abcdef") == 2 * SHA256_DIGEST_SIZE;
}

static bool is_blob(const char *path)
{
    return starts_with_digest(after_prefix(path, "blobs/sha256/") ?: path);
}

static bool is_wanted(const struct pass *pass, const char *path)
{
    if (pass->keeps_all || streq(path, "manifest.json"))
        return true;
    return !pass->is_unusual &&
           (is_blob(path) || streq(path, "index.json") || streq(path, "oci-layout") ||
            streq(path, "repositories") || streq(path, "config.json"));
}

static bool is_system_file(const char *path)
{
    return path && (after_prefix(path, "bin/") || after_prefix(path, "etc/") ||
                    after_prefix(path, "lib/") || after_prefix(path, "usr/"));
}

static bool is_in_wrapped_layout(const char *path)
{
    const char *slash = path ? strchr(path, '/') : NULL;

    return slash && (streq(slash, "/oci-layout") || after_prefix(slash, "/blobs/sha256/"));
}

static int keep_file(struct member *member, struct ingest *ingest, struct tarball *tarball,
                     struct error *error)
{
    AUTO(blob_close) struct blob blob = {.fd = -1};
    const void *data;
    size_t length;
    off_t offset;
    int result;

    if (blob_start(&blob, ingest, UINT64_MAX, error) < 0)
        return -1;
    while ((result = tarball_read(tarball, &data, &length, &offset, error)) > 0) {
        if ((uint64_t)offset != blob.size)
            return fail(error, "it is stored as a sparse file; pack the archive without --sparse");
        if (blob_add(&blob, data, length, error) < 0)
            return -1;
    }
    return result < 0 ? -1 : blob_finish(&blob, &member->blob, error);
}

/* docker save links a layer that it has written before, as ../HEX/layer.tar. */
static char *link_target(const char *path, const char *target)
{
    const char *name;
    AUTO_FREE char *folder = split_path(path, &name);

    while (after_prefix(target, "../")) {
        AUTO_FREE char *inner = folder;

        folder = split_path(inner, &name);
        target += strlen("../");
    }
    AUTO_FREE char *joined = xasprintf("%s/%s", folder, target);

    return tarball_path(joined) ?: xstrdup("");
}

static int add_member(struct members *members, struct ingest *ingest, struct tarball *tarball,
                      struct archive_entry *entry, const char *path, struct error *error)
{
    if (members->count == MOST_MEMBERS)
        return fail(error, "it holds more than %d files", MOST_MEMBERS);
    members->items = array_grow(members->items, members->count, sizeof(*members->items));
    struct member *member = &members->items[members->count++];

    member->path = xstrdup(path);
    if (archive_entry_hardlink(entry))
        member->target = link_target("", archive_entry_hardlink(entry));
    else if (archive_entry_symlink(entry))
        member->target = link_target(path, archive_entry_symlink(entry));
    else if (keep_file(member, ingest, tarball, error) < 0)
        return error_context(error, "'%.200s'", path);
    return 0;
}

static bool has_blobs(const struct members *members)
{
    for (size_t i = 0; i < members->count; i++)
        if (is_blob(members->items[i].path))
            return true;
    return false;
}

/* Returns 1 at the end, or 0 as soon as the archive is clearly a root file system. */
static int read_once(struct members *members, struct pass *pass, struct ingest *ingest, int fd,
                     struct error *error)
{
    AUTO(tarball_close) struct tarball tarball = {.pipe = -1};
    uint64_t size = (uint64_t)lseek(fd, 0, SEEK_END);
    struct archive_entry *entry;
    struct digest_text unused;
    size_t entries = 0;
    int result;

    if (tarball_open(&tarball, fd, ingest_limit(ingest, size), error) < 0)
        return -1;
    for (; (result = tarball_next(&tarball, &entry, error)) > 0; entries++) {
        AUTO_FREE char *path = tarball_path(archive_entry_pathname(entry));
        bool is_folder = archive_entry_filetype(entry) == AE_IFDIR;

        if (path && is_wanted(pass, path)) {
            ingest->choices.progress("reading", "", (uint64_t)lseek(fd, 0, SEEK_CUR), size);
            if (!is_folder && add_member(members, ingest, &tarball, entry, path, error) < 0)
                return -1;
        } else if (pass->is_unusual) {
            if (is_system_file(path) || entries > MOST_MEMBERS)
                return 0;
        } else if (is_in_wrapped_layout(path)) {
            return fail(error, "it has a layout in a folder; pack that with tar -C FOLDER -c .");
        } else if (++pass->other_entries > MOST_OTHER_ENTRIES && !has_blobs(members)) {
            pass->is_unusual = true;
        }
    }
    if (result < 0 || tarball_finish(&tarball, false, &unused, error) < 0)
        return -1;
    return entries ? 1 : fail(error, "it is empty");
}

static bool is_missing(const struct members *members, const struct json *name)
{
    return name->type == JSON_STRING && !members_find(members, name->text);
}

/* Whether manifest.json is that of a docker save, and names a file that has not been kept. */
static bool lacks_saved_files(const struct members *members, struct ingest *ingest)
{
    const struct descriptor *list = members_find(members, "manifest.json");
    struct error ignored;
    AUTO(json_free) struct json *root = list ? ingest_get_json(ingest, list, &ignored) : NULL;

    for (size_t i = 0; root && root->type == JSON_ARRAY && i < root->count; i++) {
        const struct json *image = &root->items[i], *layers = field_list(image, "Layers");

        if (!field_text(image, "Config") || !json_member(image, "Layers"))
            continue;
        if (is_missing(members, json_member(image, "Config")))
            return true;
        for (size_t j = 0; j < layers->count; j++)
            if (is_missing(members, &layers->items[j]))
                return true;
    }
    return false;
}

/* A docker save may give its files any names, and its manifest.json may come last. Keeping every
 * file of what may be a root file system would be slow, so such an archive is read twice. */
int members_read(struct members *members, struct ingest *ingest, int fd, struct error *error)
{
    struct pass pass = {0};
    int result = read_once(members, &pass, ingest, fd, error);

    if (result <= 0)
        return result;
    if (!lacks_saved_files(members, ingest))
        return !pass.is_unusual && (has_blobs(members) || members_find(members, "oci-layout"));
    members_free(members);
    return read_once(members, &(struct pass){.keeps_all = true}, ingest, fd, error);
}

static const struct member *find_last(const struct members *members, const char *path)
{
    for (size_t i = members->count; i-- > 0;)
        if (streq(members->items[i].path, path))
            return &members->items[i];
    return NULL;
}

const struct descriptor *members_find(const struct members *members, const char *path)
{
    AUTO_FREE char *clean = tarball_path(path);
    const struct member *member = clean ? find_last(members, clean) : NULL;

    for (int i = 0; member && member->target && i < MOST_LINKS; i++)
        member = find_last(members, member->target);
    return member && !member->target ? &member->blob : NULL;
}

void members_free(struct members *members)
{
    for (size_t i = 0; i < members->count; i++) {
        free(members->items[i].path);
        free(members->items[i].target);
    }
    free(members->items);
    *members = (struct members){0};
}
