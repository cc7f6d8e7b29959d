/* An archive of changes: read, shown, and applied to a tree. An input that starts with '{' is just
 * the manifest, and gets the entries that it asks for, with files full of x. */
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "../fuzz.h"
#include "changes/manifest.h"
#include "cmd/diff/apply.h"
#include "cmd/diff/hazard.h"
#include "cmd/diff/list.h"
#include "cmd/diff/overview.h"
#include "cmd/diff/patch.h"
#include "cmd/diff/unpack.h"

char *pretend_to_compare(struct pair *pairs, size_t count, struct error *error)
    STANDS_IN_FOR(hunks_make);

/* The real one starts diff. */
char *pretend_to_compare(struct pair *pairs, size_t count, struct error *error)
{
    char *hunks = xstrdup("@@ -1 +1 @@\n-x\n+\033\n");

    (void)error;
    for (size_t i = 0; i < count; i++)
        pairs[i].hunks = (struct text){hunks, pairs[i].wanted ? strlen(hunks) : 0};
    return hunks;
}

static void add_entry(struct archive *tar, const struct changeset *set, size_t index)
{
    static const char content[] = "xxxx";
    const struct change *change = &set->items[index];
    AUTO_FREE char *name = entry_name(set, index);
    AUTO_FREE char *origin = change->origin == NO_CHANGE ? NULL : entry_name(set, change->origin);
    const char *tail = content + strlen(content) - MIN(change->after.size, strlen(content));
    mode_t mode = entry_mode(change);
    const char *type = origin ? "h" : S_ISDIR(mode) ? "d" : S_ISLNK(mode) ? "l" : "-";

    if (name)
        tar_add(tar, *type, mode, name, origin ?: change->after.target ?: tail);
}

static int archive_of_manifest(const char *text)
{
    AUTO(changeset_free) struct changeset set = {0};
    struct manifest_reader reader = {.set = &set};
    struct error error;
    int fd = scratch_file("", 0);
    struct archive *tar = tar_begin(fd);

    tar_add(tar, '-', 0644, MANIFEST_NAME, text);
    for (const char *end; (end = strchr(text, '\n')); text = end + 1)
        if (manifest_read_line(&reader, text, (size_t)(end - text), &error) < 0)
            break;
    for (size_t i = 0; i < set.count; i++)
        add_entry(tar, &set, i);
    archive_write_free(tar);
    require(lseek(fd, 0, SEEK_SET) == 0);
    return fd;
}

static void ignore_trouble(const struct error *trouble)
{
    (void)trouble;
}

static void show(struct review *review)
{
    AUTO(diffstat_free) struct diffstat stat = {0};
    AUTO_FREE char *text = NULL;
    struct error error;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    fold_git(review, false);
    renames_find(review);
    list_write(&review->set, out);
    patch_write(review, &(struct patch_output){out, .terminal = true}, NULL, &error);
    patch_write(review, &(struct patch_output){.file = out}, &stat, &error);
    diffstat_write(&stat, &(struct patch_output){.file = out});
    require(fflush(out) == 0 && !memchr(text, '\033', size));
    list_write_json(&review->set, out);
    patch_write(review, &(struct patch_output){.file = out}, NULL, &error);
    fclose(out);
}

static void require_applied(const struct review *review, const struct change *change)
{
    AUTO(host_file_free) struct host_file host_file = {.parent = -1};
    struct error error;

    /* A mode may have shut us out. */
    if (review_look(review, change, &host_file, &error) < 0)
        return;
    if (change->after.type == TYPE_NONE)
        require(host_file.info.type == TYPE_NONE || host_file.info.type == TYPE_FOLDER);
    else
        require(host_file.info.type == change->after.type);
}

static void run(const char *data, size_t size)
{
    AUTO_CLOSE int fd = *data == '{' ? archive_of_manifest(data) : tar_of_input(data, size);
    AUTO(review_free)
    struct review review = {.spool = scratch_file("", 0), .root = -1, .complain = ignore_trouble};
    struct error error;

    if (changes_unpack(&review.set, fd, review.spool, 0, &error) < 0)
        return;
    /* A hole may be of any length, and here a long file counts as a fault. */
    for (size_t i = 0; i < review.set.count; i++)
        if (review.set.items[i].after.sparse && review.set.items[i].after.size > 1 << 20)
            return;
    close(tree_make());
    require(review_open_folder(&review, TREE, &error) == 0);
    require(review_choose(&review, NULL, &error) == 0);
    show(&review);
    review_choose_folders(&review);
    free(hazards_hold_back(&review));
    if (changes_apply(&review, false, &error) == 0 || changes_apply(&review, true, &error) == 0)
        for (size_t i = 0; i < review.set.count; i++)
            if (review.set.items[i].chosen)
                require_applied(&review, &review.set.items[i]);
    tree_check();
}

const struct target changes_target = {.name = "changes", .run = run, .is_json = true};
