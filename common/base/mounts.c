#include "base/mounts.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/path.h"
#include "base/strings.h"

enum { MOUNTINFO_LIMIT = 64 << 20 };

/* The kernel writes space, tab, newline and backslash as three octal digits. */
static const char *unescape(char *field)
{
    char *out = field;

    for (const char *in = field; *in; in++) {
        if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out++ = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
            in += 3;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    return field;
}

static void add_line(struct mount_table *table, char *line)
{
    char *tail = strstr(line, " - ");
    char *fields[5];

    if (!tail)
        return;
    tail += strlen(" - ");
    for (size_t i = 0; i < COUNT(fields); i++)
        fields[i] = strsep(&line, " ");
    const char *type = strsep(&tail, " ");

    strsep(&tail, " ");
    if (!fields[4] || !tail)
        return;
    table->entries = array_grow(table->entries, table->count, sizeof(*table->entries));
    table->entries[table->count++] =
        (struct mount_entry){unescape(fields[3]), unescape(fields[4]), type, tail};
}

const struct mount_table *host_mounts(void)
{
    static struct mount_table table;
    static char *text;

    if (text)
        return &table;
    text = read_file(AT_FDCWD, "/proc/self/mountinfo", MOUNTINFO_LIMIT, NULL);
    if (!text)
        return NULL;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        add_line(&table, line);
    return &table;
}

const char *mount_beneath(const char *path)
{
    const struct mount_table *table = host_mounts();

    for (size_t i = 0; table && i < table->count; i++) {
        const char *rest = path_under(table->entries[i].point, path);

        if (rest && *rest)
            return table->entries[i].point;
    }
    return NULL;
}
