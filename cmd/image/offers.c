#include "cmd/image/offers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "cmd/image/manifest.h"
#include "cmd/image/members.h"
#include "cmd/image/platform.h"
#include "image/fields.h"

enum { MOST_OFFERS = 1024 };

static void add_offer(struct offers *offers, const struct descriptor *top, const char *label,
                      bool is_tag)
{
    offers->items = array_grow(offers->items, offers->count, sizeof(*offers->items));
    offers->items[offers->count] = (struct offer){*top, label ? xstrdup(label) : NULL, is_tag};
    offers->items[offers->count++].top.type = "";
}

static const char *label_of(const struct json *entry)
{
    const struct json *annotations = json_member(entry, "annotations");

    return field_text(annotations, "io.containerd.image.name")
               ?: field_text(annotations, "org.opencontainers.image.ref.name");
}

static bool same_label(const struct json *one, const struct json *other)
{
    return streq(label_of(one) ?: "", label_of(other) ?: "");
}

static bool has_several_platforms(const struct json *entries, const struct json *entry)
{
    AUTO_FREE char *own = platform_read(json_member(entry, "platform"));

    for (size_t i = 0; own && i < entries->count; i++) {
        AUTO_FREE char *other = platform_read(json_member(&entries->items[i], "platform"));

        if (other && same_label(entry, &entries->items[i]) && !streq(own, other))
            return true;
    }
    return false;
}

/* Entries with one label and several platforms are one image. */
static int offer_entry(struct offers *offers, const struct ingest *ingest,
                       const struct json *entries, const struct json *entry, struct error *error)
{
    AUTO_FREE struct json *variants = xcalloc(entries->count, sizeof(*variants));
    struct json list = {.type = JSON_ARRAY, .items = variants};
    const char *label = label_of(entry);
    struct descriptor top;
    bool is_one_of_many = has_several_platforms(entries, entry);

    for (size_t i = 0; is_one_of_many && i < entries->count; i++) {
        const struct json *other = &entries->items[i];

        if (!same_label(entry, other) || !json_member(other, "platform"))
            continue;
        if (other < entry)
            return 0;
        variants[list.count++] = *other;
    }
    const struct json *chosen = list.count > 1 ? index_choose(ingest, &list, error) : entry;

    if (!chosen || descriptor_read(&top, chosen, error) < 0)
        return -1;
    add_offer(offers, &top, label, label && !strpbrk(label, "/:"));
    return 0;
}

static int offer_index(struct offers *offers, const struct ingest *ingest, const struct json *index,
                       struct error *error)
{
    const struct json *entries = field_list(index, "manifests");

    if (entries->count > MOST_OFFERS)
        return fail(error, "index.json lists more than %d images", MOST_OFFERS);
    for (size_t i = 0; i < entries->count; i++) {
        const struct json *entry = &entries->items[i];
        bool is_referrer =
            field_text(json_member(entry, "annotations"), "io.containerd.manifest.subject");

        if (!is_referrer && offer_entry(offers, ingest, entries, entry, error) < 0)
            return error_context(error, "index.json");
    }
    return 0;
}

static int fetch_from_layout(void *source, const struct descriptor *wanted, struct blob *blob,
                             struct error *error)
{
    const struct offers *offers = source;
    AUTO_FREE char *path = xasprintf("blobs/sha256/%s", wanted->id.text);
    struct stat status;

    if (fstatat(offers->layout, path, &status, 0) == 0 && !S_ISREG(status.st_mode))
        return fail(error, "it is not a regular file");
    AUTO_CLOSE int fd = openat(offers->layout, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    return fd < 0 ? fail_errno(error, "cannot open it") : blob_add_file(blob, fd, error);
}

static int read_layout(struct offers *offers, struct ingest *ingest, const char *path,
                       struct error *error)
{
    AUTO_FREE char *name = xasprintf("%s/index.json", path);
    struct stat status;

    if (stat(name, &status) < 0 ? errno == ENOENT : !S_ISREG(status.st_mode))
        return fail(error, "it is a folder with no index.json, so no OCI layout; a runner takes "
                           "an unpacked root with --rootfs");
    AUTO(json_free) struct json *index = json_load(name, LARGEST_DOCUMENT, error);

    ingest->fetch = fetch_from_layout;
    ingest->source = offers;
    return index ? offer_index(offers, ingest, index, error) : -1;
}

static bool holds_digest(const char *name)
{
    for (; *name; name++)
        if (strspn(name, "0123456789abcdef") >= 2 * (size_t)SHA256_DIGEST_SIZE)
            return true;
    return false;
}

/* The configuration's file name usually has its digest. It lists the layers' digests. */
static int find_saved(const struct members *members, const char *path, bool is_config,
                      struct descriptor *found, struct error *error)
{
    const struct descriptor *member = members_find(members, path);

    if (!member)
        return fail(error, "'%.200s' is missing from it", path);
    if (is_config && holds_digest(path_name(path)) && !strstr(path_name(path), member->id.text))
        return fail(error, "'%.200s' does not match its digest", path);
    *found = *member;
    return 0;
}

static int offer_saved(struct offers *offers, struct ingest *ingest, const struct members *members,
                       const struct json *entry, struct error *error)
{
    AUTO(strings_free) struct strings paths = {0}, names = {0};
    struct descriptor config, manifest;

    if (field_strings(entry, "Layers", &paths, error) < 0 ||
        field_strings(entry, "RepoTags", &names, error) < 0)
        return error_context(error, "manifest.json");
    if (paths.count > MOST_LAYERS || offers->count + names.count >= MOST_OFFERS)
        return fail(error, "it has over %d layers or %d names", MOST_LAYERS, MOST_OFFERS);
    AUTO_FREE struct descriptor *layers = xcalloc(paths.count, sizeof(*layers));

    for (size_t i = 0; i < paths.count; i++)
        if (find_saved(members, paths.items[i], false, &layers[i], error) < 0)
            return -1;
    if (find_saved(members, field_text(entry, "Config") ?: "", true, &config, error) < 0 ||
        manifest_make(ingest, &config, layers, paths.count, &manifest, error) < 0)
        return -1;
    for (size_t i = 0; i == 0 || i < names.count; i++)
        add_offer(offers, &manifest, names.count ? names.items[i] : NULL, false);
    return 0;
}

/* Docker writes both index.json and manifest.json, and sometimes leaves the first empty. */
static int offer_members(struct offers *offers, struct ingest *ingest,
                         const struct members *members, struct error *error)
{
    const struct descriptor *index = members_find(members, "index.json");
    const struct descriptor *list = members_find(members, "manifest.json");
    AUTO(json_free) struct json *root = index ? ingest_get_json(ingest, index, error) : NULL;

    if (!index && !list)
        return fail(error, "it holds layers, but neither index.json nor manifest.json");
    if (index && !root)
        return error_context(error, "index.json");
    if (!list || field_list(root, "manifests")->count)
        return offer_index(offers, ingest, root, error);
    json_free(&root);
    root = ingest_get_json(ingest, list, error);
    if (!root)
        return error_context(error, "manifest.json");
    for (size_t i = 0; root->type == JSON_ARRAY && i < root->count; i++)
        if (offer_saved(offers, ingest, members, &root->items[i], error) < 0)
            return -1;
    return 0;
}

static int offer_root(struct offers *offers, struct ingest *ingest, const struct descriptor *layer,
                      struct error *error)
{
    AUTO(strings_free)
    struct strings parts = strings_split(ingest->choices.platform ?: platform_of_host(), '/');
    struct json_writer *writer = json_start(false);
    struct descriptor config, manifest;

    json_open_object(writer, NULL);
    json_put_string(writer, "os", parts.items[0]);
    json_put_string(writer, "architecture", parts.items[1]);
    json_close_object(writer);
    AUTO_FREE char *text = json_finish(writer);

    if (ingest_add_text(ingest, text, strlen(text), &config, error) < 0 ||
        manifest_make(ingest, &config, layer, 1, &manifest, error) < 0)
        return -1;
    add_offer(offers, &manifest, NULL, false);
    return 0;
}

static int keep_whole(struct ingest *ingest, int fd, struct descriptor *whole, struct error *error)
{
    AUTO(blob_close) struct blob blob = {.fd = -1};

    if (blob_start(&blob, ingest, ingest->choices.max_size ?: LARGEST_IMAGE, error) < 0 ||
        blob_add_file(&blob, fd, error) < 0)
        return -1;
    return blob_finish(&blob, whole, error);
}

/* An archive of a root file system is read twice, so a pipe is first copied to a file. */
static int read_archive(struct offers *offers, struct ingest *ingest, int input, bool is_file,
                        struct error *error)
{
    AUTO(members_free) struct members members = {0};
    struct descriptor whole = {0};

    if (!is_file && keep_whole(ingest, input, &whole, error) < 0)
        return -1;
    AUTO_CLOSE int copy = is_file ? -1 : openat(ingest->work.fd, whole.id.text, O_CLOEXEC);
    int holds_images = members_read(&members, ingest, is_file ? input : copy, error);

    if (holds_images)
        return holds_images < 0 ? -1 : offer_members(offers, ingest, &members, error);
    if (is_file && lseek(input, 0, SEEK_SET) < 0)
        return fail_errno(error, "cannot read it");
    if (is_file && keep_whole(ingest, input, &whole, error) < 0)
        return -1;
    return offer_root(offers, ingest, &whole, error);
}

int offers_read(struct offers *offers, struct ingest *ingest, const char *path, struct error *error)
{
    AUTO_CLOSE int fd = streq(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;

    *offers = (struct offers){.layout = -1};
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(error, "cannot open it");
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode) && !S_ISFIFO(status.st_mode) &&
        !S_ISSOCK(status.st_mode))
        return fail(error, "it is a device, not a file or a pipe");
    if (!S_ISDIR(status.st_mode))
        return read_archive(offers, ingest, fd, S_ISREG(status.st_mode), error);
    offers->layout = take_fd(&fd);
    return read_layout(offers, ingest, path, error);
}

void offers_free(struct offers *offers)
{
    for (size_t i = 0; i < offers->count; i++)
        free(offers->items[i].label);
    free(offers->items);
    close_fd(&offers->layout);
    *offers = (struct offers){.layout = -1};
}
