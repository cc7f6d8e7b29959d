#include <unistd.h>

#include "base/file.h"
#include "base/subprocess.h"
#include "cmd/diff/overview.h"

enum { MOST_OUTPUT = 1 << 30 };

/* The caller's GIT_* variables may name another repository. Only GIT_CONFIG_* is kept. */
static struct strings clean_environment(void)
{
    struct strings variables = {0};

    for (char **entry = environ; *entry; entry++)
        if (!after_prefix(*entry, "GIT_") || after_prefix(*entry, "GIT_CONFIG_"))
            strings_add(&variables, *entry);
    strings_add(&variables, "GIT_ALLOW_PROTOCOL=none");
    return variables;
}

char *git_ask(const struct strings *command, const char *const *arguments, const char *input,
              size_t input_size, size_t *size)
{
    static const char *const options[] = {"--no-pager", "-c", "core.fsmonitor=false"};
    AUTO(strings_free) struct strings words = {0};
    AUTO(strings_free) struct strings variables = clean_environment();
    AUTO(capture_free) struct capture capture = {0};
    AUTO_CLOSE int question = memory_file(input, input_size);
    struct error ignored;

    for (size_t i = 0; i < command->count; i++)
        strings_add(&words, command->items[i]);
    for (size_t i = 0; i < COUNT(options); i++)
        strings_add(&words, options[i]);
    for (; *arguments; arguments++)
        strings_add(&words, *arguments);
    const struct subprocess git = {words.items, .environment = variables.items,
                                   .streams = {question}};

    if (question < 0 || subprocess_capture(git, MOST_OUTPUT, 60 * SECOND, &capture, &ignored) < 0)
        return NULL;
    if (size)
        *size = capture.length;
    return take_pointer(&capture.output);
}
