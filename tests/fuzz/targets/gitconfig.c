/* A git configuration that a sandbox has written, or that holds credentials. */
#include "../fuzz.h"
#include "sensitive/git-config.h"

static void run(const char *data, size_t size)
{
    AUTO(git_config_free) struct git_config config = {0};
    AUTO(git_config_free) struct git_config again = {0};

    git_config_parse(&config, data, size);
    AUTO_FREE char *text = git_config_format(&config);

    /* What is written in its place must mean the same. Its headers can be a little longer. */
    if (!git_config_parse(&again, text, strlen(text))) {
        require(size > 1024);
        return;
    }
    AUTO_FREE char *second = git_config_format(&again);
    AUTO_FREE char *shown = git_config_without_credentials(data, size);

    require(again.count == config.count && streq(text, second));
    require(!strstr(shown ?: "", "\n[credential]\n"));
}

const struct target gitconfig_target = {.name = "gitconfig", .run = run};
