#include "cmd/oci/list.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/table.h"
#include "base/text.h"
#include "cmd/oci/container.h"
#include "state/process-identity.h"

static void add_line(struct strings *cells, const struct container *container, enum status status)
{
    bool has_process = container->process_identity && status != STATUS_STOPPED;

    strings_add(cells, container->id);
    strings_push(
        cells,
        xasprintf("%d", has_process ? process_identity_pid(container->process_identity) : 0));
    strings_add(cells, status_names[status]);
    strings_push(cells, text_escape(container->bundle ?: "-"));
    strings_push(cells, text_escape(container->created ?: "-"));
}

void container_list_write(FILE *out, const char *home, enum list_format form)
{
    static const bool numeric[] = {false, true, false, false, false};
    AUTO(strings_free) struct strings ids = list_folder(AT_FDCWD, home);
    AUTO(strings_free) struct strings cells = strings_split("ID PID STATUS BUNDLE CREATED", ' ');
    struct json_writer *writer = json_start(false);

    json_open_array(writer, NULL);
    for (size_t i = 0; i < ids.count; i++) {
        static struct container container;
        struct error ignored;
        int status = container_load(&container, home, ids.items[i], &ignored) < 0
                         ? -1
                         : container_status(&container, NULL, &ignored);

        close_fd(&container.folder);
        if (status < 0)
            continue;
        if (form == LIST_IDS)
            fprintf(out, "%s\n", container.id);
        container_put(writer, &container, status);
        add_line(&cells, &container, status);
    }
    json_close_array(writer);
    AUTO_FREE char *text = json_finish(writer);

    if (form == LIST_JSON)
        fputs(text, out);
    if (form == LIST_TABLE)
        table_write(out, &cells, numeric, COUNT(numeric), 0);
}
