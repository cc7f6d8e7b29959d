#include "copy/stream.h"

#include <errno.h>
#include <limits.h>

#include "base/strings.h"

void piece_write(FILE *out, enum piece_type type, const void *data, size_t length)
{
    const struct piece_header header = {.type = type, .length = (uint32_t)length};

    fwrite(&header, sizeof(header), 1, out);
    if (length)
        fwrite(data, 1, length, out);
}

void piece_write_entry(FILE *out, enum piece_type type, const struct stat *status, const char *name,
                       const char *target)
{
    struct piece_header header = {.type = type, .mode = 0755, .nanoseconds = UTIME_OMIT};

    header.length = (uint32_t)(strlen(name) + (target ? 1 + strlen(target) : 0));
    if (status) {
        header.mode = status->st_mode & ACCESSPERMS;
        header.seconds = status->st_mtim.tv_sec;
        header.nanoseconds = (uint32_t)status->st_mtim.tv_nsec;
        header.size = status->st_size;
    }
    fwrite(&header, sizeof(header), 1, out);
    fwrite(name, 1, strlen(name) + (target != NULL), out);
    if (target)
        fputs(target, out);
}

int piece_refuse(struct error *error)
{
    return fail(error, "what the sandbox sent is not a tree of files");
}

static bool is_name(const char *text)
{
    return *text && strlen(text) <= NAME_MAX && !strchr(text, '/') && !streq(text, ".") &&
           !streq(text, "..");
}

int piece_read(FILE *in, struct piece *piece, struct error *error)
{
    struct piece_header *header = &piece->header;
    bool has_header = fread(header, sizeof(*header), 1, in) == 1;

    if (has_header && (header->type > PIECE_END || header->length > PIECE_LARGEST))
        return piece_refuse(error);
    if (!has_header || fread(piece->data, 1, header->length, in) != header->length) {
        fail(error, "the copy broke off");
        error->number = EPIPE;
        return -1;
    }
    piece->data[header->length] = '\0';
    header->mode &= ACCESSPERMS;
    if (header->type >= PIECE_DATA)
        return 0;
    size_t length = strlen(piece->data);
    bool is_link = header->type == PIECE_LINK || header->type == PIECE_HARD_LINK;

    piece->target = is_link ? piece->data + length + 1 : NULL;
    if (!is_name(piece->data) || is_link != (length < header->length) || header->size < 0)
        return piece_refuse(error);
    return 0;
}
