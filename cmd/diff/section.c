#include "cmd/diff/section.h"

#include <stdarg.h>

#include "base/strings.h"
#include "base/text.h"
#include "cmd/diff/literal.h"

unsigned git_mode(const struct file_info *info)
{
    if (info->type == TYPE_FILE)
        return S_IFREG | (info->mode & S_IXUSR ? 0755 : 0644);
    return info->type == TYPE_LINK ? S_IFLNK : 0;
}

bool pair_differs(const struct pair *pair)
{
    return pair->before.length != pair->after.length ||
           (pair->before.length &&
            memcmp(pair->before.data, pair->after.data, pair->before.length) != 0);
}

bool pair_is_binary(const struct pair *pair)
{
    return (pair->before.length && memchr(pair->before.data, '\0', pair->before.length)) ||
           (pair->after.length && memchr(pair->after.data, '\0', pair->after.length));
}

bool section_needs_hunks(const struct section *section, const struct pair *pair)
{
    return S_ISREG(section->old_mode) && S_ISREG(section->new_mode) && pair->before.length &&
           pair->after.length && pair_differs(pair) && !pair_is_binary(pair);
}

/* Quotes a name as git does: as in C, with octal for every byte that is not plain ASCII. */
static char *quote(const char *side, const char *path)
{
    AUTO_FREE char *escaped = xcalloc(strlen(path) + 1, strlen("\\377"));
    char *out = escaped;

    for (const unsigned char *in = (const unsigned char *)path; *in; in++) {
        if (*in < ' ' || *in > '~')
            out += sprintf(out, "\\%03o", *in);
        else
            out += sprintf(out, *in == '"' || *in == '\\' ? "\\%c" : "%c", *in);
    }
    return xasprintf(streq(escaped, path) ? "%s%s" : "\"%s%s\"", side, escaped);
}

static void PRINTF(2, 3) put_header(const struct patch_output *output, const char *format, ...)
{
    va_list arguments;

    fputs(output->colour ? BOLD : "", output->file);
    va_start(arguments, format);
    vfprintf(output->file, format, arguments);
    va_end(arguments);
    fputs(output->colour ? PLAIN "\n" : "\n", output->file);
}

static void put_escaped(const char *text, size_t length, FILE *out)
{
    AUTO_FREE char *copy = xstrndup(text, length);

    for (char *rest = copy; rest;) {
        AUTO_FREE char *piece = text_escape(strsep(&rest, "\t"));

        fprintf(out, "%s%s", piece, rest ? "\t" : "");
    }
}

static void put_line(const struct patch_output *output, char mark, const char *text, size_t length)
{
    const char *colour = mark == '+' ? GREEN : mark == '-' ? RED : mark == '@' ? CYAN : NULL;
    bool coloured = output->colour && colour;

    fputs(coloured ? colour : "", output->file);
    putc(mark, output->file);
    if (output->terminal)
        put_escaped(text, length, output->file);
    else
        fwrite(text, 1, length, output->file);
    fputs(coloured ? PLAIN "\n" : "\n", output->file);
}

/* Puts `mark` before each line. With 0, each line already starts with its own prefix. */
static void put_lines(const struct patch_output *output, char mark, const struct text *text)
{
    for (size_t done = 0, length; done < text->length; done += length + 1) {
        const char *line = text->data + done, *end = memchr(line, '\n', text->length - done);

        length = end ? (size_t)(end - line) : text->length - done;
        if (mark)
            put_line(output, mark, line, length);
        else if (length)
            put_line(output, *line, line + 1, length - 1);
        if (!end)
            fputs("\\ No newline at end of file\n", output->file);
    }
}

size_t text_count_lines(const struct text *text)
{
    size_t count = 0;

    for (size_t i = 0; i < text->length; i++)
        count += text->data[i] == '\n' || i + 1 == text->length;
    return count;
}

/* One hunk that takes all of the old text away and adds all of the new. */
static void put_replacement(const struct patch_output *output, const struct pair *pair)
{
    size_t before = text_count_lines(&pair->before), after = text_count_lines(&pair->after);
    AUTO_FREE char *range = xasprintf("@ -%d,%zu +%d,%zu @@", before > 0, before, after > 0, after);

    put_line(output, '@', range, strlen(range));
    put_lines(output, '-', &pair->before);
    put_lines(output, '+', &pair->after);
}

static void put_content(const struct patch_output *output, const char *old_name,
                        const char *new_name, const struct pair *pair)
{
    if (pair_is_binary(pair) && output->terminal) {
        fprintf(output->file, "Binary files %s and %s differ\n", old_name, new_name);
    } else if (pair_is_binary(pair)) {
        literal_write(&pair->before, &pair->after, output->file);
    } else {
        /* A tab shows where a name with spaces ends. */
        put_header(output, "--- %s%s", old_name, strchr(old_name, ' ') ? "\t" : "");
        put_header(output, "+++ %s%s", new_name, strchr(new_name, ' ') ? "\t" : "");
        if (pair->hunks.data)
            put_lines(output, 0, &pair->hunks);
        else
            put_replacement(output, pair);
    }
}

static void put_section(const struct section *section, const struct pair *pair,
                        const struct patch_output *output)
{
    AUTO_FREE char *old_name = quote("a/", section->old_path ?: section->path);
    AUTO_FREE char *new_name = quote("b/", section->path);

    if (section->old_mode == section->new_mode && !pair_differs(pair) && !section->old_path)
        return;
    put_header(output, "diff --git %s %s", old_name, new_name);
    if (!section->old_mode) {
        put_header(output, "new file mode %o", section->new_mode);
    } else if (!section->new_mode) {
        put_header(output, "deleted file mode %o", section->old_mode);
    } else if (section->old_mode != section->new_mode) {
        put_header(output, "old mode %o", section->old_mode);
        put_header(output, "new mode %o", section->new_mode);
    }
    if (section->old_path) {
        AUTO_FREE char *from = quote("", section->old_path), *to = quote("", section->path);

        put_header(output, "similarity index %u%%", section->similarity);
        put_header(output, "rename from %s", from);
        put_header(output, "rename to %s", to);
    }
    if (pair_differs(pair))
        put_content(output, section->old_mode ? old_name : "/dev/null",
                    section->new_mode ? new_name : "/dev/null", pair);
}

void section_write(const struct section *section, const struct pair *pair,
                   const struct patch_output *output)
{
    if (S_ISLNK(section->old_mode) == S_ISLNK(section->new_mode)) {
        put_section(section, pair, output);
        return;
    }
    /* Git turns a file into a link, or back, by a deletion and an addition. */
    put_section(&(struct section){section->path, .old_mode = section->old_mode},
                &(struct pair){.before = pair->before}, output);
    put_section(&(struct section){section->path, .new_mode = section->new_mode},
                &(struct pair){.after = pair->after}, output);
}
