#include "changes/collect.h"

#include "changes/pack.h"
#include "changes/scan.h"

int changes_collect(const struct collection *collection, struct error *error)
{
    AUTO(changeset_free) struct changeset set = {0};

    changes_scan(&set, collection);
    for (size_t i = 0; collection->found && i < set.count; i++) {
        AUTO_FREE char *label = change_label(&set.items[i]);

        collection->found(change_op(&set.items[i]), label, collection->context);
    }
    if (collection->omitted && set.omitted)
        collection->omitted(set.omitted, set.omissions[0].path, set.omissions[0].reason,
                            collection->context);
    return collection->archive < 0 ? 0 : changes_pack(&set, collection, error);
}
