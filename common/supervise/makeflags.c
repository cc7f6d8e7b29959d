#include "supervise/makeflags.h"

#include <fnmatch.h>

#include "base/memory.h"

#define BLANKS " \t"

/* Extended patterns of fnmatch(3). */
static const char *const harmless_options[] = {
    "?(-)+([BdeikLnpqrRsStw])",
    "-[jl]*([0-9.])",
    "-O*([a-z])",
    "--@(jobs|load-average|max-load)?(=+([0-9.]))",
    "--@(debug|output-sync|shuffle)?(=+([a-z0-9,]))",
    "--@(no-print-directory|no-silent|trace|warn-undefined-variables)",
};

/* The words stay quoted. `rest` is set to the variables, from their "--" on, or to "". */
static struct strings split_options(const char *flags, const char **rest)
{
    struct strings words = {0};

    while (*(flags += strspn(flags, BLANKS))) {
        size_t length = 0;

        while (flags[length] && !strchr(BLANKS, flags[length]))
            length += flags[length] == '\\' && flags[length + 1] ? 2 : 1;
        if (length == 2 && after_prefix(flags, "--"))
            break;
        strings_push(&words, xasprintf("%.*s", (int)length, flags));
        flags += length;
    }
    *rest = flags;
    return words;
}

/* Before version 4.2 make used the second name. */
static const char *jobserver_in(const char *word)
{
    return after_prefix(word, "--jobserver-auth=") ?: after_prefix(word, "--jobserver-fds=");
}

/* Makefiles look for a letter in the first word, so make starts with a blank if it has no letters.
 */
static void append(char **flags, const char *word)
{
    AUTO_FREE char *before = *flags;

    *flags = xasprintf("%s%s%s", before, *before || *word == '-' ? " " : "", word);
}

char *makeflags_jobserver(const char *flags)
{
    AUTO(strings_free) struct strings words = split_options(flags, &flags);
    const char *quoted = NULL;

    for (size_t i = 0; i < words.count; i++)
        quoted = jobserver_in(words.items[i]) ?: quoted;
    if (!quoted)
        return NULL;
    char *value = xcalloc(strlen(quoted) + 1, 1);

    for (char *end = value; *quoted; *end++ = *quoted++)
        quoted += *quoted == '\\' && quoted[1];
    return value;
}

static bool is_harmless(const char *word)
{
    for (size_t i = 0; i < COUNT(harmless_options); i++)
        if (fnmatch(harmless_options[i], word, FNM_EXTMATCH) == 0)
            return true;
    return false;
}

char *makeflags_harmless(const char *flags)
{
    AUTO(strings_free) struct strings words = split_options(flags, &flags);
    char *result = xstrdup("");

    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        /* People write "-j 8" in their profiles. */
        bool is_count = i && (streq(words.items[i - 1], "-j") || streq(words.items[i - 1], "-l")) &&
                        !word[strspn(word, "0123456789.")];

        if (is_count || jobserver_in(word) || ((!i || *word == '-') && is_harmless(word)))
            append(&result, word);
    }
    return result;
}

char *makeflags_with_jobserver(const char *flags, const char *jobserver)
{
    const char *variables;
    AUTO(strings_free) struct strings words = split_options(flags, &variables);
    char *result = xstrdup("");

    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i], *old = jobserver_in(word);
        AUTO_FREE char *new =
            old &&jobserver ? xasprintf("%.*s%s", (int)(old - word), word, jobserver) : NULL;

        if (jobserver || (!old && !after_prefix(word, "-j")))
            append(&result, new ?: word);
    }
    if (*variables)
        append(&result, variables);
    return result;
}
