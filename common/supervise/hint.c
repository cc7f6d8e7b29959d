/* Why a command failed, told without tracing it: from what the view lacks, and from the command's
 * name, its status and its last error messages. A hint needs both. The view alone would give one
 * after every failed test, and the messages alone may be about something else.
 *
 * The messages are untrusted. They only choose among hints; none is quoted. */
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "protect/repository.h"
#include "supervise/advice.h"
#include "supervise/control.h"
#include "supervise/supervisor.h"

enum { GIT_FATAL = 128, GIT_USAGE = 129 };

/* These always write to .git, and some fail without a word. */
static const char *const writing_git_commands[] = {
    "add",  "am",     "checkout", "cherry-pick", "commit", "fetch", "merge", "mv",
    "pull", "rebase", "reset",    "restore",     "revert", "rm",    "stash", "switch"};

struct failure {
    const struct policy *policy;
    const struct view *view;
    char *const *command;
    const char *start; /* the folder that it ran in */
    int status;
    const char *messages;
    struct strings words; /* of the messages */
    bool missed_index;    /* --explain has seen git fail to lock its index */
};

/* For a file that the program wrote to directly. */
static size_t read_end_of_stderr(char text[OUTPUT_TAIL])
{
    const off_t end = lseek(STDERR_FILENO, 0, SEEK_CUR), start = MAX(end - OUTPUT_TAIL, 0);
    AUTO_CLOSE int file = end > 0 ? open("/proc/self/fd/2", O_RDONLY | O_CLOEXEC) : -1;
    const ssize_t length = file >= 0 ? pread(file, text, (size_t)(end - start), start) : 0;

    return (size_t)MAX(length, 0);
}

static char *last_messages(const struct supervisor *supervisor)
{
    const struct relays *relays = &supervisor->relays;
    const enum stream_kind kind = supervisor->plan.streams[STDERR_FILENO].kind;
    /* With 2>&1, standard error has no relay of its own. */
    const struct output *relay = kind == STREAM_TERMINAL ? &relays->terminal.output
                                 : relays->streams[STDERR_FILENO].output.type
                                     ? &relays->streams[STDERR_FILENO].output
                                 : kind == STREAM_REPLACE ? &relays->streams[STDOUT_FILENO].output
                                                          : NULL;
    char *text = xcalloc(OUTPUT_TAIL + 1, 1);
    size_t length = relay ? relay->tail_length : 0;

    if (length)
        memcpy(text, relay->tail, length);
    else if (relays->streams[STDERR_FILENO].file_mode)
        length = read_end_of_stderr(text);
    for (size_t i = 0; i < length; i++)
        if (!text[i])
            text[i] = ' ';
    return text;
}

static struct strings words_of(const char *messages)
{
    AUTO_FREE char *copy = xstrdup(messages);
    struct strings words = {0};

    for (char *rest = copy, *word; (word = strsep(&rest, " \t\r\n\033'\"`:,;()<>"));)
        if (*word)
            strings_add(&words, word);
    return words;
}

static bool says(const struct failure *failure, const char *text)
{
    return strcasestr(failure->messages, text);
}

/* The command has the caller's locale, so the C library may have translated the error. */
static bool says_error(const struct failure *failure, int number)
{
    const locale_t callers = newlocale(LC_CTYPE_MASK | LC_MESSAGES_MASK, "", (locale_t)0);
    const bool is_translated = callers && says(failure, strerror_l(number, callers));

    if (callers)
        freelocale(callers);
    return is_translated || says(failure, strerrordesc_np(number)) ||
           strings_contain(&failure->words, strerrorname_np(number));
}

/* The subcommand, "" if there is none, or NULL if the command is not git. */
static const char *git_command(const struct failure *failure)
{
    char *const *word = failure->command;

    if (!*word || !streq(path_name(*word), "git"))
        return NULL;
    for (word++; *word && **word == '-'; word++)
        word += word[1] && (streq(*word, "-c") || streq(*word, "-C"));
    return *word ?: "";
}

static bool is_writing_git_command(const struct failure *failure)
{
    const char *command = git_command(failure);

    for (size_t i = 0; command && failure->status && i < COUNT(writing_git_commands); i++)
        if (streq(command, writing_git_commands[i]))
            return true;
    return false;
}

/* Whether `path` is a part of the checkout that the host has and the sandbox lacks. */
static bool is_unshown(const struct failure *failure, const char *path, const char *top)
{
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO(place_free) struct place inside = {0};

    return real && path_under(real, top) && view_resolve(failure->view, real, &inside) == 0 &&
           !inside.type;
}

/* As in "../lib/x.h: No such file" or "go.mod file not found". */
static bool names_unshown_file(const struct failure *failure, const char *word, const char *top)
{
    AUTO_FREE char *path = path_join(failure->start, word);
    AUTO_FREE char *folder = xstrdup(failure->start);

    if (is_unshown(failure, path, top))
        return true;
    while (is_project_file(path_name(word)) && access(path, F_OK) < 0 && !streq(folder, top)) {
        AUTO_FREE char *child = folder;
        AUTO_FREE char *above = path_join(folder = path_parent(child), path_name(word));

        if (is_unshown(failure, above, top))
            return true;
    }
    return false;
}

static bool missed_repository(const struct failure *failure, const char *top)
{
    /* Git does not translate the variable's name. */
    if (says(failure, "not a git repository") || says(failure, "GIT_DISCOVERY_ACROSS_FILESYSTEM"))
        return true;
    /* The messages go unseen if they were thrown away, or sent to a socket. */
    if (!*failure->messages)
        return failure->status == GIT_FATAL ||
               (git_command(failure) && failure->status == GIT_USAGE);
    if (git_command(failure) && streq(git_command(failure), "diff") && failure->status == GIT_USAGE)
        return true;
    for (size_t i = 0; i < failure->words.count; i++)
        if (names_unshown_file(failure, failure->words.items[i], top))
            return true;
    return false;
}

static char *hint_repository(const struct failure *failure, struct denial *denial)
{
    AUTO_FREE char *top = unshown_repository(failure->policy, failure->view);

    if (!top || !path_under(failure->start, top) || !missed_repository(failure, top))
        return NULL;
    const struct node *cwd = view_cover(failure->view, failure->policy->cwd);
    AUTO_FREE char *entry = path_join(top, ".git");
    struct stat status;
    /* A copy of the checkout holds its git folder, unless .git only names one. */
    const bool writes = is_writing_git_command(failure) &&
                        !(cwd->copied && stat(entry, &status) == 0 && S_ISDIR(status.st_mode));

    *denial = (struct denial){
        DENIAL_READ, xstrdup(top),
        .grant = xasprintf("--repo%s%s", writes && !node_takes_writes(cwd) ? " -w" : "",
                           writes && !failure->policy->git_write ? " --git-write" : "")};
    return xasprintf("only the current folder of the repository '%s' was shown; add %s", top,
                     denial->grant);
}

/* The path in a git folder that the command could not write, or NULL. */
static char *unwritten_git_path(const struct failure *failure)
{
    AUTO_FREE char *top =
        view_shows(failure->view, failure->start) ? git_checkout_around(failure->start) : NULL;
    AUTO(git_folders_free) struct git_folders folders = {0};
    const bool is_read_only = says_error(failure, EROFS);

    for (size_t i = 0; (is_read_only || says_error(failure, EBUSY)) && i < failure->words.count;
         i++) {
        const char *word = failure->words.items[i];
        AUTO_FREE char *path = path_join(failure->start, word);
        AUTO_FREE char *git = strchr(word, '/') ? git_folder_around(failure->view, path) : NULL;
        AUTO(place_free) struct place folder = {0};

        if (git && view_resolve(failure->view, git, &folder) == 0 && folder.type)
            return take_pointer(&path);
    }
    /* A path with spaces is cut into several words. */
    const bool names_git = is_read_only && (says(failure, "/.git/") || git_command(failure));
    /* Only the tracer has seen a git whose messages were thrown away. */
    const bool was_silenced = failure->status == GIT_FATAL && failure->missed_index;

    if ((names_git || was_silenced || is_writing_git_command(failure)) && top &&
        git_folders_find(top, &folders) && view_shows(failure->view, folders.own.path) &&
        !failure->policy->git_write)
        return path_join(folders.own.path, "index");
    return NULL;
}

static char *hint_git_write(const struct failure *failure, struct denial *denial)
{
    AUTO_FREE char *path = unwritten_git_path(failure);
    AUTO_FREE char *git = path ? git_folder_around(failure->view, path) : NULL;
    const struct node *cover = git ? view_cover(failure->view, path) : NULL;

    if (!cover || node_takes_writes(cover) || cover->origin == FROM_HIDING)
        return NULL;
    *denial = (struct denial){DENIAL_WRITE, .target = xstrdup(path)};
    advise_git_write(denial, path, git, failure->policy, failure->view);
    if (!denial->grant)
        return xstrdup(denial->why);
    return xasprintf("%s; add %s",
                     strstr(denial->grant, "--git-write")
                         ? "the repository was read-only"
                         : "that part of .git is writable only with a grant by name",
                     denial->grant);
}

static bool mentions(const struct failure *failure, const char *name)
{
    for (char *const *word = failure->command; *word; word++)
        if (strstr(*word, name))
            return true;
    return strstr(failure->messages, name);
}

/* Saving by rename fails at the rename, or before: at the new file, if the folder is read-only. */
static char *hint_rename(const struct failure *failure, struct denial *denial)
{
    const struct view *view = failure->view;
    const struct node *file = NULL;

    for (const struct node *node = view->nodes; node < view->nodes + view->count; node++) {
        if (!is_single_file(node))
            continue;
        const bool is_mentioned = mentions(failure, path_name(node->path));

        if (node_takes_writes(view_parent(view, node))
                ? (is_mentioned || !file) && says_error(failure, EBUSY)
                : is_mentioned && (says_error(failure, EROFS) || says_error(failure, EBUSY)))
            file = node;
    }
    if (!file)
        return NULL;
    *denial = denial_of_rename(view, file);
    AUTO_FREE char *remedy = denial_remedy(denial);

    return xasprintf("'%s': %s", file->path, remedy);
}

/* The messages of unshare(1), bubblewrap and Chromium. Without namespaces Chromium tries its setuid
 * helper, if that is installed. */
static char *hint_nested(const struct failure *failure, struct denial *denial)
{
    if (failure->policy->nested || failure->policy->seccomp ||
        !((says(failure, "unshare failed") && says_error(failure, EPERM)) ||
          says(failure, "bwrap: No permissions to creat") || says(failure, "No usable sandbox!") ||
          says(failure, "The SUID sandbox helper binary was found")))
        return NULL;
    *denial = (struct denial){DENIAL_CALL, xstrdup("unshare"), .grant = xstrdup("--nested")};
    return xstrdup("a new namespace was refused; add --nested");
}

static char *find_hint(const struct supervisor *supervisor, struct failure failure,
                       struct denial *denial)
{
    static char *(*const hints[])(const struct failure *, struct denial *) = {
        hint_repository, hint_git_write, hint_rename, hint_nested};
    const struct policy *policy = supervisor->policy;
    char *hint = NULL;

    /* The clients of a server, and the users of a container, cannot add an option. */
    if (policy->is_for_client || policy->container.root || !supervisor->engine->implicit_grants ||
        !policy->cwd)
        return NULL;
    failure.policy = policy;
    failure.view = &supervisor->view;
    failure.words = words_of(failure.messages);
    /* A script may go on after git has failed. */
    for (size_t i = 0; !hint && i < COUNT(hints); i++)
        if (failure.status || hints[i] == hint_git_write)
            hint = hints[i](&failure, denial);
    strings_free(&failure.words);
    return hint;
}

/* Whether the command has ended by its own choice. Some abort after a fatal message. */
static bool has_given_up(const struct outcome *outcome)
{
    const struct ending *ending = &outcome->ending;

    return ending->verdict == VERDICT_SIGNALED
               ? ending->signal == SIGABRT || ending->signal == SIGTRAP
               : ending->verdict == VERDICT_EXITED && ending->exit_code;
}

void hint_find(struct supervisor *supervisor)
{
    const struct policy *policy = supervisor->policy;
    struct outcome *outcome = &supervisor->outcome;
    struct denial denial = {0};

    if (!has_given_up(outcome) && !(policy->explain && outcome->ending.verdict == VERDICT_EXITED))
        return;
    AUTO_FREE char *messages = last_messages(supervisor);
    struct failure failure = {.command = policy->command,
                              .start = supervisor->view.start,
                              .status = outcome_status(outcome),
                              .messages = messages};

    for (size_t i = 0; i < outcome->denials.count; i++)
        failure.missed_index |= outcome->denials.items[i].is_doubtful;
    outcome->hint = find_hint(supervisor, failure, &denial);
    if (outcome->hint && policy->explain)
        denials_confirm(&outcome->denials, denial);
    else
        denial_free(&denial);
}

/* The texts of CALL_HINT, each ending in NUL. The command's words come last. */
enum { ASKED_STATUS, ASKED_FOLDER, ASKED_MESSAGES, ASKED_COMMAND, LARGEST_QUESTION = 1 << 20 };

void hint_ask(struct supervisor *session, int connection)
{
    const struct policy *policy = session->policy;
    AUTO(strings_free) struct strings texts = {0};

    if (!has_given_up(&session->outcome) || policy->parent_pipe || session->plan.launch.is_builtin)
        return;
    strings_push(&texts, xasprintf("%d", outcome_status(&session->outcome)));
    strings_add(&texts, policy->chdir ?: ".");
    strings_push(&texts, last_messages(session));
    for (char **word = policy->command; *word; word++)
        strings_add(&texts, *word);
    session->outcome.hint = control_get_hint(connection, &texts);
}

void hint_answer(const struct supervisor *supervisor, int file)
{
    size_t size = 0;
    AUTO_FREE char *question = read_all(file, LARGEST_QUESTION, &size);
    AUTO(strings_free) struct strings texts = {0};
    struct denial denial = {0};

    for (size_t at = 0; question && at < size; at += strlen(question + at) + 1)
        strings_add(&texts, question + at);
    if (ftruncate(file, 0) < 0 || lseek(file, 0, SEEK_SET) < 0 || texts.count <= ASKED_COMMAND)
        return;
    AUTO_FREE char *folder = path_expand_tilde(texts.items[ASKED_FOLDER], supervisor->view.home);
    AUTO_FREE char *spelled = path_join(supervisor->view.start, folder);
    AUTO(place_free) struct place start = {0};

    if (view_resolve(&supervisor->view, spelled, &start) < 0)
        return;
    const struct failure failure = {.command = texts.items + ASKED_COMMAND,
                                    .start = start.path,
                                    .status = (int)strtol(texts.items[ASKED_STATUS], NULL, 10),
                                    .messages = texts.items[ASKED_MESSAGES]};
    AUTO_FREE char *hint = find_hint(supervisor, failure, &denial);

    if (hint)
        dprintf(file, "%s%s", hint, denial.grant ? " when you start the sandbox" : "");
    denial_free(&denial);
}
