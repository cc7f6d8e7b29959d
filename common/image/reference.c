#include "image/reference.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/strings.h"

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz" DIGITS
#define MIXED LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* A name is also used as a file name in the store. */
enum { LONGEST_NAME = 250, LONGEST_TAG = 128 };

int reference_parse_digest(const char *text, struct digest_text *hex, struct error *error)
{
    const char *digits = after_prefix(text, "sha256:");
    struct digest digest;

    if (!digits || !digest_parse(digits, &digest))
        return fail(error, "'%.140s' is not sha256: and 64 lower-case hexadecimal digits", text);
    *hex = digest_format(&digest);
    return 0;
}

static bool is_registry(const char *text)
{
    const char *end = text + strspn(text, LOWER ".-");

    if (*text == '[') {
        end = text + 1 + strspn(text + 1, DIGITS "abcdef:");
        if (*end++ != ']')
            return false;
    } else if (!isalnum((unsigned char)*text)) {
        return false;
    }
    return !*end || (*end == ':' && end[1] && !end[1 + strspn(end + 1, DIGITS)]);
}

/* Runs of letters and digits, joined by one of / . _ __ or by dashes. */
static bool is_repository(const char *text)
{
    for (;;) {
        size_t run = strspn(text, LOWER);

        if (run == 0 || !text[run])
            return run > 0;
        text += run;
        if (*text == '-')
            text += strspn(text, "-");
        else if (strchr("/._", *text))
            text += after_prefix(text, "__") ? 2 : 1;
    }
}

static bool is_tag(const char *text)
{
    return *text && !strchr(".-", *text) && strlen(text) <= LONGEST_TAG &&
           !text[strspn(text, MIXED "_.-")];
}

static bool starts_with_registry(const char *name)
{
    size_t length = strcspn(name, "/");

    return name[length] && (strcspn(name, ".:") < length || after_prefix(name, "localhost/"));
}

static void split_name(struct reference *reference, const char *name)
{
    size_t length = starts_with_registry(name) ? strcspn(name, "/") : 0;
    const char *rest = length ? name + length + 1 : name;
    AUTO_FREE char *host = xstrndup(name, length);

    for (char *letter = host; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    bool hub = !length || streq(host, DOCKER_HUB) || streq(host, "index." DOCKER_HUB) ||
               streq(host, "registry-1." DOCKER_HUB);

    reference->registry = xstrdup(hub ? DOCKER_HUB : host);
    reference->repository = xasprintf("%s%s", hub && !strchr(rest, '/') ? "library/" : "", rest);
}

static int split(struct reference *reference, const char *text, struct error *error)
{
    AUTO_FREE char *name = xstrdup(after_prefix(text, "docker://") ?: text);
    char *digest = name;
    struct digest_text hex;
    bool is_url = strstr(name, "://");

    strsep(&digest, "@");
    char *tag = strchr(strrchr(name, '/') ?: name, ':');

    if (tag)
        *tag++ = '\0';
    split_name(reference, name);
    reference->version = xstrdup(digest ?: tag ?: "latest");
    reference->pinned = digest;
    if (is_url)
        return fail(error, "leave out the part up to ://");
    if (!is_registry(reference->registry))
        return fail(error, "the registry must be HOST or HOST:PORT");
    if (!is_repository(reference->repository))
        return fail(error, "a name has lower-case letters and digits, with . _ - or / between");
    if (tag && !is_tag(tag))
        return fail(error, "a tag has 1 to %d letters, digits and . _ -", LONGEST_TAG);
    if (digest && reference_parse_digest(digest, &hex, error) < 0)
        return -1;
    AUTO_FREE char *spelled = reference_format(reference);

    return strlen(spelled) > LONGEST_NAME ? fail(error, "it is over %d bytes", LONGEST_NAME) : 0;
}

int reference_parse(struct reference *reference, const char *text, struct error *error)
{
    *reference = (struct reference){0};
    if (split(reference, text, error) == 0)
        return 0;
    reference_free(reference);
    error_context(error, "'%.300s' is not the name of an image", text);
    return -1;
}

void reference_free(struct reference *reference)
{
    free(reference->registry);
    free(reference->repository);
    free(reference->version);
    *reference = (struct reference){0};
}

char *reference_format(const struct reference *reference)
{
    const char *name = reference->repository;
    const char *official = after_prefix(name, "library/");
    char mark = reference->pinned ? '@' : ':';

    if (!streq(reference->registry, DOCKER_HUB) || starts_with_registry(name))
        return xasprintf("%s/%s%c%s", reference->registry, name, mark, reference->version);
    if (official && !strchr(official, '/'))
        name = official;
    return xasprintf("%s%c%s", name, mark, reference->version);
}

char *reference_normalise(const char *text, struct error *error)
{
    AUTO(reference_free) struct reference reference = {0};

    return reference_parse(&reference, text, error) < 0 ? NULL : reference_format(&reference);
}
