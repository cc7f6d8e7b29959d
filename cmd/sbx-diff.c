#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "changes/apply.h"
#include "changes/hazard.h"
#include "changes/list.h"
#include "changes/patch.h"
#include "changes/spool.h"
#include "changes/unpack.h"
#include "cli/message.h"
#include "cli/tool.h"
#include "cli/types.h"

struct settings {
    bool json, patch, apply, force;
    char *folder;
};

static const struct cli_option options[] = {
    {"json", 0, NULL, &flag_type, offsetof(struct settings, json),
     .help = "list the changes as JSON"},
    {"unified", 'u', NULL, &flag_type, offsetof(struct settings, patch),
     .help = "print a patch that git apply accepts"},
    {"apply", 0, NULL, &flag_type, offsetof(struct settings, apply),
     .help = "write the changes to the folder that they came from"},
    {"directory", 'C', "DIR", &text_type, offsetof(struct settings, folder),
     .help = "with -u or --apply, use DIR in place of that folder", .complete = COMPLETE_FOLDER},
    {"force", 0, NULL, &flag_type, offsetof(struct settings, force),
     .help = "with --apply, overwrite what the host changed meanwhile",
     .details = "Files that are held back must still be named."},
    {0},
};

static void check_usage(const struct settings *settings, char **operands)
{
    if (!*operands)
        cli_misuse(&this_tool, "name an archive from --changes");
    if (settings->json + settings->patch + settings->apply > 1)
        cli_misuse(&this_tool, "give only one of --json, -u and --apply");
    if (settings->force && !settings->apply)
        cli_misuse(&this_tool, "--force goes only with --apply");
    if (settings->folder && !settings->patch && !settings->apply)
        cli_misuse(&this_tool, "-C goes only with -u or --apply");
}

static void complain(const struct error *error)
{
    say("%s", error->text);
}

static int read_archive(struct review *review, const char *path, struct error *error)
{
    AUTO_CLOSE int fd = streq(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                         : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);

    if (fd < 0)
        fail_errno(error, "cannot open '%s'", path);
    else if (changes_unpack(&review->set, fd, review->spool, error) < 0)
        error_context(error, "cannot read '%s'", path);
    else
        return 0;
    return -1;
}

static int load(struct review *review, const struct settings *settings, const char *archive,
                struct error *error)
{
    if (!settings->patch && !settings->apply)
        return read_archive(review, archive, error);
    review->spool = spool_open(error);
    if (review->spool < 0 || read_archive(review, archive, error) < 0)
        return -1;
    return review_open_folder(review, settings->folder, error);
}

/* The paths do not show it, and an archive from a stranger may name any folder. */
static void mention_folder(const char *folder)
{
    AUTO_FREE char *current = getcwd(NULL, 0);

    if (isatty(STDERR_FILENO) && !(current && streq(current, folder)))
        say("the changes are to '%s'", folder);
}

static void mention_omissions(const struct changeset *set)
{
    for (size_t i = 0; i < set->omission_count; i++)
        say("the archive leaves out '%.200s': %s", set->omissions[i].path,
            set->omissions[i].reason);
    if (set->omitted > set->omission_count)
        say("the archive leaves out %zu more", set->omitted - set->omission_count);
}

static bool choose(struct review *review, char **paths)
{
    struct error error;
    bool matched = true;

    do {
        if (review_choose(review, *paths, &error) < 0) {
            complain(&error);
            matched = false;
        }
    } while (*paths && *++paths);
    return matched;
}

static bool print_patch(struct review *review)
{
    const char *no_colour = getenv("NO_COLOR");
    bool terminal = isatty(STDOUT_FILENO);
    struct patch_output output = {stdout, terminal, terminal && !(no_colour && *no_colour)};
    size_t spared = patch_spare_git(&review->set);
    struct error error;

    /* If it were ignored, diff's status would be lost. */
    signal(SIGCHLD, SIG_DFL);
    ssize_t troubles = patch_write(review, &output, &error);

    if (troubles < 0)
        complain(&error);
    if (spared)
        say("left out %zu %s in .git, which git apply refuses; to see them, name that folder",
            spared, spared == 1 ? "change" : "changes");
    return troubles == 0;
}

static void mention_held(const struct changeset *set, const enum hazard *held)
{
    const char *example = NULL;

    for (enum hazard hazard = HAZARD_NONE + 1; hazard < HAZARD_COUNT; hazard++) {
        for (size_t i = 0, said = 0; i < set->count; i++) {
            if (held[i] != hazard)
                continue;
            AUTO_FREE char *label = change_label(&set->items[i]);

            if (!said++)
                say("held back %s:", hazard_name(hazard));
            say("  %s", label);
            example = example ?: set->items[i].path;
        }
    }
    AUTO_FREE char *quoted = example ? text_quote(example) : NULL;

    if (quoted)
        say("the host may run these unasked; read one with -u, and apply it by naming it after "
            "the archive: %s%s",
            *example == '-' ? "./" : "", quoted);
}

static bool apply(struct review *review, bool force)
{
    struct error error;

    review_choose_folders(review);
    AUTO_FREE enum hazard *held = hazards_hold_back(review);

    if (changes_apply(review, force, &error) < 0) {
        complain(&error);
        return false;
    }
    mention_held(&review->set, held);
    return true;
}

static int run(char **argv)
{
    static struct settings settings;
    char **operands = cli_parse(&this_tool, argv, &settings);
    AUTO(review_free) struct review review = {.spool = -1, .root = -1, .complain = complain};
    struct error error;

    check_usage(&settings, operands);
    if (load(&review, &settings, *operands, &error) < 0) {
        complain(&error);
        return EXIT_FAILURE;
    }
    if (!settings.folder)
        mention_folder(review.set.folder);
    mention_omissions(&review.set);
    bool good = choose(&review, operands + 1);

    if (settings.apply)
        good = good && apply(&review, settings.force);
    else if (settings.patch)
        good = print_patch(&review) && good;
    else
        (settings.json ? list_write_json : list_write)(&review.set, stdout);
    return good ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct option_group group = {.title = "Options", .options = options};
static const struct option_group *const groups[] = {&group, NULL};

static const struct example examples[] = {
    {"List what sbx-run --cow . --changes out.tar changed", "sbx-diff out.tar"},
    {"Read the changes to one folder", "sbx-diff -u out.tar src"},
    {"Keep them all", "sbx-diff --apply out.tar"},
    {0},
};

const struct tool this_tool = {
    .name = "sbx-diff",
    .synopsis = "[OPTION]... ARCHIVE [PATH]...",
    .summary = "List, show or apply what a sandbox changed under --cow. ARCHIVE is from --changes, "
               "or - for standard input. Each PATH selects a file or a folder, spelled as in the "
               "list.",
    .groups = groups,
    .examples = examples,
    .operands = COMPLETE_FILE,
    .failure_status = EXIT_FAILURE,
    .run = run,
};
