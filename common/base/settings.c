#include "base/settings.h"
#include "base/host.h"

enum { SETTINGS_LIMIT = 1 << 20 };

char *settings_text(const char *path)
{
    return host_read_file(path, SETTINGS_LIMIT, NULL);
}

char *settings_first_line(const char *path)
{
    char *text = settings_text(path);

    if (text)
        text[strcspn(text, "\r\n")] = '\0';
    return text;
}

struct strings settings_read(const char *path, const char *key)
{
    AUTO_FREE char *text = settings_text(path);
    struct strings values = {0};

    for (char *rest = text, *line; (line = strsep(&rest, "\r\n"));) {
        const char *value = after_prefix(line + strspn(line, " \t"), key);

        value = value ? after_prefix(value + strspn(value, " \t"), "=") : NULL;
        if (value)
            strings_add(&values, value + strspn(value, " \t"));
    }
    return values;
}
