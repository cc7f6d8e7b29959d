/* Git's configuration files, in the syntax of git-config(1). Their bytes may be hostile. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/strings.h"

enum { GIT_CONFIG_MOST_BYTES = 16 << 20 };

struct git_setting {
    char *section;    /* in lower case */
    char *subsection; /* or NULL */
    char *name;       /* in lower case */
    char *value;      /* NULL for a name alone, which means true */
};

struct git_config {
    struct git_setting *items;
    size_t count;
};

/* Returns false, with the settings up to the fault, for text that git refuses. It also does for a
 * NUL or a lone CR, which versions of git read differently. */
bool git_config_parse(struct git_config *config, const char *text, size_t size);

char *git_config_format(const struct git_config *config);
void git_config_free(struct git_config *config);

/* Removes the settings that `keep` refuses. Returns whether there were any. */
bool git_config_filter(struct git_config *config,
                       bool (*keep)(const struct git_setting *setting, const void *context),
                       const void *context);

/* git-settings.c. `key` is SECTION.NAME, whatever the subsection. */
bool git_setting_is(const struct git_setting *setting, const char *key);

/* The text of a configuration without its credentials, or NULL if it has none. */
char *git_config_without_credentials(const char *text, size_t size);

/* Whether the setting is known to make git run no program, and read no other settings. */
bool git_setting_is_inert(const struct git_setting *setting);

/* The absolute paths that the settings with `key` name in `file`, itself an absolute path. A
 * relative value is taken from `folder`. */
struct strings git_config_paths(const char *file, const char *key, const char *folder);

/* `file`, and the files that it includes under any condition, whether they exist or not. */
struct strings git_config_files(const char *file);
