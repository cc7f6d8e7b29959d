#include "engine/descriptors.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>

#define SHELL_SYNTAX " \t\n<>|&;()$`'\"\\"
#define SEPARATORS ",:=@"

/* The descriptor that one item of a word names, or -1. A path beneath it names it too. */
static int named_by(const char *item)
{
    if (*item == '-')
        item += strcspn(item, "/" SEPARATORS);
    while (after_prefix(item, "//"))
        item++;
    const char *digits = after_prefix(item, "/dev/fd/") ?: after_prefix(item, "/proc/self/fd/");
    char *end;

    if (!digits || !isdigit((unsigned char)*digits))
        return -1;
    long number = strtol(digits, &end, 10);

    return number <= INT_MAX && (!*end || strchr("/" SEPARATORS, *end)) ? (int)number : -1;
}

static const char *first_item(const char *word)
{
    return strpbrk(word, SHELL_SYNTAX) ? NULL : word;
}

static const char *next_item(const char *item)
{
    const char *separator = strpbrk(item, SEPARATORS);

    return separator ? separator + 1 : NULL;
}

bool descriptor_is_named(char *const *words, int fd)
{
    for (; *words; words++)
        for (const char *item = first_item(*words); item; item = next_item(item))
            if (named_by(item) == fd)
                return true;
    return false;
}

bool descriptor_is_inherited(int fd)
{
    return fd >= FIRST_EXTRA && fcntl(fd, F_GETFD) == 0;
}

bool descriptor_is_passed(const struct launch *launch, int number)
{
    for (size_t i = 0; i < launch->extra_count; i++)
        if (launch->extra[i].number == number)
            return true;
    return false;
}

int descriptors_find(char *const *words, struct launch *launch, struct error *error)
{
    for (; *words; words++)
        for (const char *item = first_item(*words); item; item = next_item(item)) {
            const int fd = named_by(item);

            if (!descriptor_is_inherited(fd) || descriptor_is_passed(launch, fd))
                continue;
            if (launch->extra_count == MOST_NAMED_DESCRIPTORS)
                return fail(error, "the command names more than %d descriptors",
                            MOST_NAMED_DESCRIPTORS);
            launch->extra[launch->extra_count++] = (struct extra_stream){fd, fd};
        }
    return 0;
}
