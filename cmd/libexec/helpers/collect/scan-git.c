/* `git status` rewrites the index with fresh times, inside the sandbox and on the host. So an index
 * is compared by what is staged in it. */
#include "base/path.h"
#include "cmd/libexec/helpers/collect/scan.h"

bool scan_git_index(struct change *change, const struct origin *origin,
                    const struct strings *hidden, int upper, int lower)
{
    const char *name = path_name(change->path);

    file_info_read_index(&change->after, upper, name, hidden);
    if (change->before.type == TYPE_FILE && origin && origin->content_size)
        file_info_set_index(&change->before, origin->content, origin->content_size, hidden);
    else if (!change->raced)
        file_info_read_index(&change->before, lower, name, hidden);
    return files_share_index(&change->before, &change->after);
}
