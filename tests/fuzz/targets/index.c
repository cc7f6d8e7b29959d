/* Git's index. */
#include "../fuzz.h"
#include "changes/git-index.h"

static void run(const char *data, size_t size)
{
    AUTO(git_index_free) struct git_index first = {0};
    AUTO(git_index_free) struct git_index second = {0};
    AUTO(strings_free) struct strings hidden = strings_split("a d", ' ');

    if (!git_index_parse(&first, data, size))
        return;
    struct digest before = git_index_digest(&first, &hidden);

    for (size_t i = 0; i < first.count; i++) {
        git_entry_is_empty(&first, &first.entries[i]);
        if (git_entry_is_under(&first.entries[i], &hidden))
            git_entry_set_skipped(&first.entries[i], true);
    }
    AUTO_FREE char *written = git_index_format(&first, &size);

    require(git_index_parse(&second, written, size));
    /* One with next to nothing in it may be well-formed with either hash. */
    if (second.hash_size != first.hash_size)
        return;
    struct digest after = git_index_digest(&second, &hidden);

    require(second.count == first.count && digests_equal(&before, &after));
}

const struct target index_target = {.name = "index", .run = run};
