#include <stdlib.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/path.h"
#include "cmd/diff/content.h"
#include "cmd/diff/overview.h"

/* Limits on the search for similar files, which compares every pair. */
enum { MOST_CANDIDATES = 400, LARGEST_COMPARED = 1 << 20, LEAST_SIMILARITY = 50 };
#define MOST_STEPS UINT64_C(300000000)

struct side {
    struct change **items;
    size_t count;
};

static void side_free(struct side *side)
{
    free(side->items);
}

/* Skips empty files, which are all alike. Git does the same. */
static struct side gather(struct changeset *set, enum change_op op)
{
    struct side side = {xcalloc(set->count, sizeof(struct change *)), 0};

    for (struct change *change = set->items; change < set->items + set->count; change++)
        if (change_is_shown(change) && !change->renamed_from && change_op(change) == op &&
            change_subject(change)->type == TYPE_FILE && change_subject(change)->size)
            side.items[side.count++] = change;
    return side;
}

static void pair(struct change *deleted, struct change *added, unsigned similarity)
{
    deleted->is_renamed = true;
    added->renamed_from = deleted;
    added->similarity = similarity;
}

enum key { BY_SIZE, BY_CONTENT, BY_CONTENT_AND_NAME };

static int compare_keys(const struct change *left, const struct change *right, enum key key)
{
    const struct file_info *one = change_subject(left), *other = change_subject(right);

    if (one->size != other->size || key == BY_SIZE)
        return (one->size > other->size) - (one->size < other->size);
    return memcmp(&one->digest, &other->digest, sizeof(one->digest))
               ?: key == BY_CONTENT ? 0
                                    : strcmp(path_name(left->path), path_name(right->path));
}

static int by_key(const void *left, const void *right, void *key)
{
    const struct change *one = *(struct change *const *)left,
                        *other = *(struct change *const *)right;

    return compare_keys(one, other, *(enum key *)key) ?: one < other ? -1 : 1;
}

/* With BY_SIZE, only hashes each new file that has the size of a deleted one. */
static void match(struct review *review, enum key key)
{
    AUTO(side_free) struct side deleted = gather(&review->set, CHANGE_DELETED);
    AUTO(side_free) struct side added = gather(&review->set, CHANGE_ADDED);

    qsort_r(deleted.items, deleted.count, sizeof(struct change *), by_key, &key);
    qsort_r(added.items, added.count, sizeof(struct change *), by_key, &key);
    for (size_t i = 0, j = 0; i < deleted.count && j < added.count;) {
        int order = compare_keys(deleted.items[i], added.items[j], key);

        if (order == 0 && key == BY_SIZE)
            content_hash(review, added.items[j]);
        else if (order == 0 &&
                 files_share_content(&deleted.items[i]->before, &added.items[j]->after))
            pair(deleted.items[i++], added.items[j], 100);
        if (order < 0)
            i++;
        else
            j++;
    }
}

/* A file's lines, sorted by their hashes. */
struct lines {
    struct line {
        uint32_t hash, length;
    } * items;
    size_t count;
};

static int by_hash(const void *left, const void *right)
{
    uint32_t one = ((const struct line *)left)->hash, other = ((const struct line *)right)->hash;

    return (one > other) - (one < other);
}

static struct lines read_lines(const struct review *review, const struct change *change)
{
    struct lines lines = {0};
    size_t size = change_subject(change)->size;
    AUTO_FREE char *text = NULL;

    if (size <= LARGEST_COMPARED && change_op(change) == CHANGE_ADDED) {
        text = content_load(review, change);
    } else if (size <= LARGEST_COMPARED) {
        AUTO_CLOSE int fd = open_regular(review->root, change->path);

        text = fd < 0 ? NULL : read_all(fd, size, &size);
    }
    for (size_t at = 0, length; text && at < size; at += length) {
        const char *end = memchr(text + at, '\n', size - at);

        length = end ? (size_t)(end - text) + 1 - at : size - at;
        lines.items = array_grow(lines.items, lines.count, sizeof(*lines.items));
        lines.items[lines.count++] = (struct line){bytes_hash(text + at, length), (uint32_t)length};
    }
    if (lines.count)
        qsort(lines.items, lines.count, sizeof(*lines.items), by_hash);
    return lines;
}

static uint64_t common_bytes(const struct lines *one, const struct lines *other)
{
    uint64_t bytes = 0;

    for (size_t i = 0, j = 0; i < one->count && j < other->count;) {
        int order = by_hash(&one->items[i], &other->items[j]);

        bytes += order == 0 ? one->items[i].length : 0;
        i += order <= 0;
        j += order >= 0;
    }
    return bytes;
}

static void match_similar(struct review *review)
{
    AUTO(side_free) struct side deleted = gather(&review->set, CHANGE_DELETED);
    AUTO(side_free) struct side added = gather(&review->set, CHANGE_ADDED);
    uint64_t steps = 0;

    if (!deleted.count || !added.count || MAX(deleted.count, added.count) > MOST_CANDIDATES)
        return;
    AUTO_FREE struct lines *old = xcalloc(deleted.count, sizeof(*old));

    for (size_t i = 0; i < deleted.count; i++)
        old[i] = read_lines(review, deleted.items[i]);
    for (size_t j = 0; j < added.count && steps < MOST_STEPS; j++) {
        struct lines fresh = read_lines(review, added.items[j]);
        struct change *best = NULL;
        uint64_t most = LEAST_SIMILARITY - 1;

        for (size_t i = 0; i < deleted.count; i++) {
            uint64_t size = MAX(deleted.items[i]->before.size, added.items[j]->after.size);
            uint64_t similarity = 100 * common_bytes(&old[i], &fresh) / size;

            steps += old[i].count + fresh.count;
            if (!deleted.items[i]->is_renamed && similarity > most) {
                best = deleted.items[i];
                most = similarity;
            }
        }
        if (best)
            pair(best, added.items[j], (unsigned)MIN(most, 99));
        free(fresh.items);
    }
    for (size_t i = 0; i < deleted.count; i++)
        free(old[i].items);
}

void renames_find(struct review *review)
{
    match(review, BY_SIZE);
    match(review, BY_CONTENT_AND_NAME);
    match(review, BY_CONTENT);
    match_similar(review);
}
