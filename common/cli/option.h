/* Option tables. One row gives an option its parser, its lines in --help and in the
 * man page, its completions and, in a runner, its key in a policy file. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "base/strings.h"

/* What a shell offers for an argument that has no `choices`. */
enum completion {
    COMPLETE_NOTHING,
    COMPLETE_FILE,
    COMPLETE_POLICY, /* a file, or the name of one of the user's policies */
    COMPLETE_FOLDER,
    COMPLETE_VARIABLE,
    COMPLETE_SIGNAL,
    COMPLETE_SANDBOX,      /* what `sbx-ls -q` and `sbx-ls -n -o name` print */
    COMPLETE_COPY,         /* operands only: a file, or a sandbox and a colon */
    COMPLETE_COMMAND,      /* operands only: a command, then that command's own completion */
    COMPLETE_SCRIPT,       /* operands only: a file to run, then its arguments */
    COMPLETE_EXEC_SESSION, /* operands only: a sandbox, then a command */
};

struct cli_option;
struct policy_inputs;

/* One use of an option. */
struct argument {
    const struct cli_option *option;
    const char *text;             /* NULL for a flag */
    const char *folder;           /* of the policy file that gives it; NULL on the command line */
    bool negated;                 /* a flag that a policy file sets to false */
    bool optional;                /* a path that a policy file allows to be missing */
    struct policy_inputs *inputs; /* for a project's policy file, or NULL; see policy/inputs.h */
};

/* How an argument is read. The common types are in cli/types.h. */
struct option_type {
    /* Stores the argument in `field`. The caller adds the option's name to an error.
     * NULL for an option that is picked out of the result of cli_scan(). */
    int (*parse)(void *field, const struct argument *argument, struct error *error);

    /* For policy files: appends the arguments that would give `field` its value, and "" for a flag
     * that is set. If this is NULL, the option is no policy key. */
    void (*format)(const void *field, struct strings *arguments);

    bool repeatable; /* each use adds to a list; otherwise the last one wins */
    bool numeric;    /* a policy file may give a number */
    bool early;      /* applied before the other options of its command line or policy file */
    bool optional;   /* a policy file may mark the path as optional */
    bool commas;     /* the argument is a list of choices with commas between them */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): rows give the first five in order */
struct cli_option {
    const char *name;     /* without dashes; NULL if there is only a letter */
    char letter;          /* or 0 */
    const char *argument; /* its placeholder, such as "FILE"; NULL for a flag */
    const struct option_type *type;
    size_t offset; /* of the field, in the settings that the tool hands to the parser */

    /* For --help, completions and the man page: lower case, with no full stop. */
    const char *help;

    /* Sentences that only the man page adds, or NULL. `Backquotes` give bold type. */
    const char *details;

    /* Returns valid argument number `index`, or NULL after the last. A function, so that the words
     * can come from a table that exists anyway. */
    const char *(*choices)(size_t index);

    enum completion complete;
    bool dash_form; /* -KILL and -9 stand for this option with KILL and 9 */
};

struct option_group {
    const char *title;                /* such as "Limits" */
    const struct cli_option *options; /* ends with {0} */
    const char *note;                 /* a paragraph after the options, or NULL */
};
