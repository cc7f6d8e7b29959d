#include "base/processor.h"

#include <stdio.h>

#include "base/memory.h"
#include "base/strings.h"

static bool describes_model(const char *line)
{
    static const char *const keys[] = {"vendor_id", "cpu family",    "model",    "stepping",
                                       "flags",     "address sizes", "Features", "CPU "};

    for (size_t i = 0; i < COUNT(keys); i++)
        if (after_prefix(line, keys[i]))
            return true;
    return false;
}

/* From the kernel rather than from the processor, since the kernel drops unusable flags. */
const char *processor_model(void)
{
    static char *model;
    AUTO_FREE char *line = NULL;
    size_t room = 0;

    if (model)
        return model;
    FILE *file = fopen("/proc/cpuinfo", "re");

    model = xstrdup("");
    while (file && getline(&line, &room, file) > 1) {
        AUTO_FREE char *before = describes_model(line) ? model : NULL;

        if (before)
            model = xasprintf("%s%s", before, line);
    }
    if (file)
        fclose(file);
    return model;
}
