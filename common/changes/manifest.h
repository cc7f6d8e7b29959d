/* The manifest of sbx-changes(5), and the entries that must follow it. */
#pragma once

#include <sys/types.h>

#include "base/json-write.h"
#include "changes/change.h"

#define MANIFEST_NAME ".wh..wh.sbx-changes.json"
#define MANIFEST_MOST_BYTES (UINT64_C(1) << 31)
/* The rest is room for the head and the omissions. */
#define MANIFEST_MOST_CHANGE_BYTES (MANIFEST_MOST_BYTES - (UINT64_C(1) << 24))

enum { MANIFEST_VERSION = 2, MANIFEST_MOST_LINE = 1 << 17, MANIFEST_MOST_XATTRS = 1 << 15 };

/* The earliest version that can hold the set: 2 has sparse files and FIFOs. */
unsigned manifest_version(const struct changeset *set);

/* Line `number`, from 0, with its line end. NULL after the last. */
char *manifest_line(const struct changeset *set, size_t number);

/* An upper bound on the length of this change's line. */
uint64_t manifest_line_bound(const struct change *change);

/* Writes the members "old" and "new" of a change, leaving out a side that has no file. */
void manifest_put_sides(struct json_writer *writer, const struct change *change);

/* Whether an OCI unpacker would take a part of this path for a whiteout. */
bool path_is_reserved(const char *path);

/* The name of the change's tar entry. NULL if it has none, as an ancestor's entry covers it. */
char *entry_name(const struct changeset *set, size_t index);

/* The type and the permissions of the change's tar entry. */
mode_t entry_mode(const struct change *change);

struct manifest_reader {
    struct changeset *set; /* empty at first */
    bool lacks_new_hashes; /* true for the manifest of an entry of the store */
    size_t lines;
    uint64_t version, promised, omitted; /* from the first line */
    uint64_t bound;                      /* the sum of manifest_line_bound(), which limits memory */
};

/* Parses one untrusted line, without its line end, and adds it to the set. */
int manifest_read_line(struct manifest_reader *reader, const char *line, size_t length,
                       struct error *error);

/* Reads all the lines. `read` is like read(2). */
int manifest_read(struct manifest_reader *reader,
                  ssize_t (*read)(void *source, char *into, size_t room, struct error *error),
                  void *source, struct error *error);
