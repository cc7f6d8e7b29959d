/* Env files. */
#include <stdio.h>

#include "../fuzz.h"

int real_env_file_load(const char *path, struct strings *entries, struct error *error)
    IS_THE_REAL(env_file_load);

static int load(const char *text, size_t size, struct strings *entries)
{
    struct error error;

    scratch_write("env", text, size);
    return real_env_file_load("env", entries, &error);
}

/* As sbx-policy(5) says that any value can be written. */
static void put_entry(FILE *out, const char *entry)
{
    const char *value = strchr(entry, '=');

    if (!value) {
        fprintf(out, "%s\n", entry);
        return;
    }
    fprintf(out, "%.*s\"", (int)(++value - entry), entry);
    for (; *value; value++) {
        if (strchr("\r\"\\", *value))
            fputc('\\', out);
        fputc(*value == '\r' ? 'r' : *value, out);
    }
    fputs("\"\n", out);
}

static void run(const char *data, size_t size)
{
    AUTO(strings_free) struct strings entries = {0};
    AUTO(strings_free) struct strings again = {0};
    AUTO_FREE char *text = NULL;

    if (load(data, size, &entries) < 0)
        return;
    FILE *out = open_memstream(&text, &size);

    for (size_t i = 0; i < entries.count; i++)
        put_entry(out, entries.items[i]);
    require(fclose(out) == 0 && load(text, size, &again) == 0 && again.count == entries.count);
    for (size_t i = 0; i < entries.count; i++)
        require(streq(entries.items[i], again.items[i]));
}

const struct target env_target = {.name = "env", .run = run};
