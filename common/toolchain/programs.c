/* Programs in folders on PATH that are no toolchain, such as ~/bin and ~/.local/bin. Scripts there
 * often hold tokens, so only the one that is named as the command is shown. */
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "toolchain/steps.h"

/* A script, a wrapper as its interpreter, and what that wraps. */
enum { MOST_INTERPRETERS = 2 };

/* Programs that run another from their own folder. */
static const char *const companions[][2] = {{"uvx", "uv"}, {"pnpx", "pnpm"}};

/* pnpm's folder on PATH has wrappers for what it has installed in these. */
static const char *const pnpm_parts[] = {"global", ".tools"};

enum program_match program_examine(const struct view *view, const char *path)
{
    AUTO(place_free) struct place place = {0};
    struct stat status;

    if (view) {
        if (view_resolve(view, path, &place) < 0 || !place.host)
            return PROGRAM_ABSENT;
        path = place.host;
    }
    if (host_stat(path, &status) < 0 || S_ISDIR(status.st_mode))
        return PROGRAM_ABSENT;
    if (access(path, X_OK) == 0)
        return PROGRAM_EXECUTABLE;
    host_call_failed(path);
    return PROGRAM_PRESENT;
}

char *program_search(const struct view *view, const char *path_list, const char *cwd,
                     const char *name)
{
    AUTO(strings_free) struct strings folders = strings_split(path_list, ':');
    AUTO_FREE char *first = NULL;

    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *folder = path_join(cwd, folders.items[i]);
        AUTO_FREE char *path = path_join(folder, name);
        enum program_match match = program_examine(view, path);

        if (match == PROGRAM_EXECUTABLE)
            return take_pointer(&path);
        if (match == PROGRAM_PRESENT && !first)
            first = take_pointer(&path);
    }
    return take_pointer(&first);
}

/* The program that a script's first line names, with or without env(1); or NULL. */
static char *find_interpreter(const char *script)
{
    AUTO_CLOSE int file = open(script, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char line[PATH_MAX] = "", *rest;

    if (file < 0 || read(file, line, sizeof(line) - 1) < 0)
        host_call_failed(script);
    if (!after_prefix(line, "#!"))
        return NULL;
    line[strcspn(line, "\r\n")] = '\0';
    const char *word = strtok_r(line + strlen("#!"), " \t", &rest);

    if (word && streq(path_name(word), "env"))
        while ((word = strtok_r(NULL, " \t", &rest)) && (*word == '-' || strchr(word, '=')))
            continue;
    if (!word || *word == '/')
        return word ? xstrdup(word) : NULL;
    return program_search(NULL, getenv("PATH") ?: "", "/", word);
}

static void show_folder(struct view *view, const struct toolchain_request *request,
                        const char *path)
{
    AUTO(place_free) struct place host = {0};

    if (host_resolve(path, &host) == 0 && S_ISDIR(host.type) && !host.links.count)
        show_toolchain_part(view, request, &host);
}

/* pipx and uv link to a virtualenv, and Yarn and Bun into a node_modules. */
static void show_installation(struct view *view, const struct toolchain_request *request,
                              const struct place *host)
{
    const char *modules = strstr(host->path, "/node_modules/");
    AUTO_FREE char *folder = path_parent(host->path);

    for (size_t i = 0; i <= host->links.count; i++) {
        AUTO_FREE char *step = i < host->links.count ? path_parent(host->links.items[i]) : NULL;

        show_toolchain_of(view, request, step ?: folder);
    }
    AUTO_FREE char *top =
        modules ? xstrndup(host->path, (size_t)(modules - host->path) + strlen("/node_modules"))
                : NULL;

    if (top)
        show_folder(view, request, top);
    for (size_t i = 0; i < COUNT(pnpm_parts) && streq(path_name(folder), "pnpm"); i++) {
        AUTO_FREE char *part = path_join(folder, pnpm_parts[i]);

        show_folder(view, request, part);
    }
}

static void show_program(struct view *view, const struct toolchain_request *request,
                         const char *path, unsigned depth)
{
    AUTO(place_free) struct place host = {0};

    if (view_shows(view, path) || host_resolve(path, &host) < 0 || !S_ISREG(host.type) ||
        program_examine(NULL, host.path) != PROGRAM_EXECUTABLE)
        return;
    show_installation(view, request, &host);
    show_toolchain_part(view, request, &host);
    AUTO_FREE char *interpreter = depth < MOST_INTERPRETERS ? find_interpreter(host.path) : NULL;

    if (interpreter)
        show_program(view, request, interpreter, depth + 1);
}

static bool is_folder_of_programs(const char *folder)
{
    AUTO(strings_free) struct strings folders = strings_split(getenv("PATH") ?: "", ':');

    strings_push(&folders, user_path("~/.local/bin") ?: xstrdup(""));
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *clean = *folders.items[i] == '/' ? path_join("/", folders.items[i]) : NULL;

        if (clean && streq(clean, folder))
            return true;
    }
    return false;
}

/* A sandbox may have put the links there, so they must not decide what is shown. */
static bool is_work_folder(const struct view *view, const char *folder)
{
    AUTO(place_free) struct place inside = {0};

    if (view_resolve(view, folder, &inside) < 0)
        return true;
    const struct node *cover = view_cover(view, inside.path);

    return cover->origin == FROM_CWD || (cover->kind == NODE_BIND && node_takes_writes(cover));
}

/* With ~/.local/bin granted read-only, every program there should run. */
static void show_granted_programs(struct view *view, const struct toolchain_request *request)
{
    AUTO_FREE char *folder = user_path("~/.local/bin");
    const struct node *grant = folder ? view_find(view, folder) : NULL;

    if (!grant || grant->origin != FROM_GRANT || is_work_folder(view, folder))
        return;
    AUTO(strings_free) struct strings programs = find_within(folder, "*");

    for (size_t i = 0; i < programs.count; i++)
        show_program(view, request, programs.items[i], 0);
}

void show_command(struct view *view, const struct toolchain_request *request)
{
    const char *name = request->command;
    AUTO_FREE char *cwd = host_cwd();
    AUTO_FREE char *path = !name || !cwd ? NULL
                           : strchr(name, '/')
                               ? path_join(cwd, name)
                               : program_search(NULL, getenv("PATH") ?: "", cwd, name);
    AUTO_FREE char *folder = path ? path_parent(path) : NULL;

    show_granted_programs(view, request);
    if (!path || !is_folder_of_programs(folder) || is_work_folder(view, folder))
        return;
    show_program(view, request, path, 0);
    for (size_t i = 0; i < COUNT(companions); i++) {
        AUTO_FREE char *other =
            streq(path_name(path), companions[i][0]) ? path_join(folder, companions[i][1]) : NULL;

        if (other)
            show_program(view, request, other, 0);
    }
}
