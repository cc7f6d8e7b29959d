#include "sensitive/git-state.h"

#include <errno.h>
#include <string.h>

#include "base/host.h"
#include "base/strings.h"
#include "sensitive/git-config.h"

static bool has_no_exec(const char *text)
{
    for (const char *line = text; *(line += strspn(line, " \t\r\n")); line = strchrnul(line, '\n'))
        if (*line == 'x' || after_prefix(line, "exec"))
            return false;
    return true;
}

/* Git runs git-merge-STRATEGY, which with a slash in it is a file of the checkout. */
static bool has_no_path(const char *text)
{
    return !strchr(text, '/');
}

/* Options for git apply, which may be abbreviated: --unsafe-paths and --build-fake-ancestor write
 * outside the checkout. */
static bool has_plain_options(const char *text)
{
    AUTO_FREE char *plain = xstrdup(text);
    char *out = plain;

    for (; *text; text++)
        if (!strchr("'\\", *text))
            *out++ = *text;
    *out = '\0';
    return !strstr(plain, "--uns") && !strstr(plain, "--b");
}

const struct git_state_file git_state_files[] = {
    {"rebase-merge", "git-rebase-todo", has_no_exec},
    {"rebase-merge", "strategy", has_no_path},
    {"rebase-apply", "apply-opt", has_plain_options},
    {"sequencer", "opts", has_no_path},
    {0},
};

bool git_state_runs_programs(const char *folder)
{
    for (const struct git_state_file *file = git_state_files; file->name; file++) {
        AUTO_FREE char *path = xasprintf("%s/%s/%s", folder, file->folder, file->name);
        size_t size;
        AUTO_FREE char *text = host_read_file(path, GIT_CONFIG_MOST_BYTES, &size);

        if (text ? strlen(text) != size || !file->is_harmless(text) : errno != ENOENT)
            return true;
    }
    return false;
}
