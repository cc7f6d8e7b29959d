#include "supervise/denials.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/json-write.h"

const char *denial_kind_name(enum denial_kind kind)
{
    static const char *const names[] = {[DENIAL_HOST] = "host",
                                        [DENIAL_READ] = "read",
                                        [DENIAL_WRITE] = "write",
                                        [DENIAL_CALL] = "syscall",
                                        [DENIAL_LIMIT] = "limit"};

    return names[kind];
}

void denial_free(struct denial *denial)
{
    free(denial->target);
    free(denial->grant);
    free(denial->path);
    free(denial->replaces);
}

static void drop_minor(struct denials *denials, bool only_doubtful)
{
    size_t kept = 0;

    for (size_t i = 0; i < denials->count; i++)
        if (denials->items[i].minor && (!only_doubtful || denials->items[i].is_doubtful))
            denial_free(&denials->items[i]);
        else
            denials->items[kept++] = denials->items[i];
    denials->count = kept;
}

void denials_add(struct denials *denials, struct denial denial)
{
    for (struct denial *old = denials->items; old < denials->items + denials->count; old++)
        if (old->kind == denial.kind && streq(old->target, denial.target) &&
            old->why == denial.why) {
            /* A stat() of a file and then an open() count as one attempt. */
            old->count = old->minor == denial.minor ? old->count + 1 : old->minor ? 1 : old->count;
            old->minor = old->minor && denial.minor;
            denial_free(&denial);
            return;
        }
    if (denials->count >= MOST_DENIALS && !denial.minor)
        drop_minor(denials, false);
    if (denials->count >= MOST_DENIALS && denial.kind != DENIAL_LIMIT) {
        denials->truncated = denials->truncated || !denial.minor;
        denial_free(&denial);
        return;
    }
    denial.count = 1;
    denials->items = xrealloc(denials->items, denials->count + 1, sizeof(denial));
    denials->items[denials->count++] = denial;
}

void denials_confirm(struct denials *denials, struct denial denial)
{
    bool is_known = false;

    for (struct denial *old = denials->items; old < denials->items + denials->count; old++)
        if (old->grant && denial.grant && streq(old->grant, denial.grant)) {
            old->minor = false;
            is_known = true;
        }
    if (is_known && !denial.replaces)
        denial_free(&denial);
    else
        denials_add(denials, denial);
}

struct denials denials_copy(const struct denials *denials)
{
    struct denials copy = {xcalloc(denials->count, sizeof(*copy.items)), .count = denials->count};

    for (size_t i = 0; i < copy.count; i++)
        copy.items[i] = (struct denial){denials->items[i].kind, xstrdup(denials->items[i].target),
                                        .count = denials->items[i].count};
    return copy;
}

void denials_free(struct denials *denials)
{
    for (size_t i = 0; i < denials->count; i++)
        denial_free(&denials->items[i]);
    free(denials->items);
    *denials = (struct denials){0};
}

static uint64_t count_in(const struct denials *denials, const struct denial *denial)
{
    for (const struct denial *old = denials->items; old < denials->items + denials->count; old++)
        if (old->kind == denial->kind && streq(old->target, denial->target))
            return old->count;
    return 0;
}

/* As JSON: whether the list is truncated, and then for each its kind, count, target and grant. */
void denials_write(const struct denials *denials, const struct denials *before, int file)
{
    struct json_writer *json = json_start(false);

    json_open_array(json, NULL);
    json_put_bool(json, NULL, denials->truncated);
    for (const struct denial *each = denials->items; each < denials->items + denials->count;
         each++) {
        uint64_t earlier = count_in(before, each);

        if (each->minor || each->count <= earlier)
            continue;
        json_put_integer(json, NULL, each->kind);
        json_put_integer(json, NULL, (int64_t)(each->count - earlier));
        json_put_string(json, NULL, each->target);
        json_put_string(json, NULL, each->grant);
    }
    json_close_array(json);
    AUTO_FREE char *text = json_finish(json);

    write_all(file, text, strlen(text));
}

void denials_read(struct denials *denials, int file)
{
    enum { FIELDS = 4, LARGEST = 64 << 20 };
    struct error ignored;
    size_t length;
    AUTO_FREE char *text = read_all(file, LARGEST, &length);
    AUTO(json_free) struct json *list = text ? json_parse(text, length, &ignored) : NULL;

    denials->truncated = !list || !list->count || list->items[0].boolean;
    for (size_t i = 1; list && i + FIELDS <= list->count; i += FIELDS) {
        const struct json *fields = &list->items[i];

        denials->items = xrealloc(denials->items, denials->count + 1, sizeof(*denials->items));
        denials->items[denials->count++] = (struct denial){
            (enum denial_kind)strtol(fields[0].text, NULL, 10), xstrdup(fields[2].text),
            fields[3].text ? xstrdup(fields[3].text) : NULL,
            .count = strtoull(fields[1].text, NULL, 10)};
    }
}

struct denial denial_of_limit(const char *option, uint64_t value, char *(*format)(uint64_t))
{
    AUTO_FREE char *reached = format(value);
    AUTO_FREE char *doubled = format(2 * MIN(value, INT64_MAX / 2));

    return (struct denial){DENIAL_LIMIT, xasprintf("%s %s", option, reached),
                           .grant = xasprintf("%s %s", option, doubled)};
}

void denials_drop_minor(struct denials *denials, bool failed)
{
    bool has_major = false;

    for (size_t i = 0; i < denials->count; i++)
        has_major = has_major || !denials->items[i].minor;
    drop_minor(denials, failed && !has_major);
}
