#include "base/document.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/strings.h"
#include "base/units.h"

/* Without a byte-order mark, UTF-16 is recognised by the zero bytes of its first two characters. */
static const char *wide_encoding(const char *data, size_t length)
{
    if (after_prefix(data, "\xff\xfe"))
        return "UTF-16LE";
    if (after_prefix(data, "\xfe\xff"))
        return "UTF-16BE";
    if (length >= 4 && data[0] && !data[1] && data[2] && !data[3])
        return "UTF-16LE";
    if (length >= 4 && !data[0] && data[1] && !data[2] && data[3])
        return "UTF-16BE";
    return NULL;
}

static bool convert(const char *encoding, char **data, size_t *length)
{
    iconv_t converter = iconv_open("UTF-8", encoding);

    if ((intptr_t)converter == -1)
        return false;
    size_t left = *length, room = 2 * left;
    char *converted = xcalloc(room + 1, 1), *in = *data, *out = converted;

    iconv(converter, &in, &left, &out, &room);
    iconv_close(converter);
    free(*data);
    *data = converted;
    *length = (size_t)(out - converted);
    return left == 0;
}

static char *with_plain_lines(const char *text)
{
    char *copy = xstrdup(text), *out = copy;

    for (; *text; text++)
        if (*text != '\r')
            *out++ = *text;
        else if (text[1] != '\n')
            *out++ = '\n';
    *out = '\0';
    return copy;
}

static int decode(const char *path, char **data, size_t length, struct error *error)
{
    const char *encoding = wide_encoding(*data, length);

    if (encoding && !convert(encoding, data, &length))
        return fail(error, "%s: cannot read it as UTF-16; save it as UTF-8", path);
    if (strlen(*data) < length)
        return fail(error, "%s: line %u: a NUL byte; save the file as UTF-8 text", path,
                    1 + count_newlines(*data, strchr(*data, '\0')));
    return 0;
}

char *document_decode(const char *path, const char *bytes, size_t length, struct error *error)
{
    AUTO_FREE char *data = memcpy(xcalloc(length + 1, 1), bytes, length);

    if (decode(path, &data, length, error) < 0)
        return NULL;
    return with_plain_lines(after_prefix(data, "\uFEFF") ?: data);
}

int document_unreadable(const char *path, size_t limit, struct error *error)
{
    if (errno != EFBIG)
        return fail_errno(error, "%s", path);
    AUTO_FREE char *size = format_size(limit);

    return fail(error, "%s: the file is larger than the limit of %s", path, size);
}

char *document_load(const char *path, size_t limit, struct error *error)
{
    size_t length;
    AUTO_FREE char *bytes = read_file(AT_FDCWD, path, limit, &length);

    if (bytes)
        return document_decode(path, bytes, length, error);
    document_unreadable(path, limit, error);
    return NULL;
}

unsigned count_newlines(const char *start, const char *end)
{
    unsigned count = 0;

    for (; start < end; start++)
        count += *start == '\n';
    return count;
}
