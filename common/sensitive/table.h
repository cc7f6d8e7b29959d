/* The one table of files that need care: the secrets that a sandbox does not see, and the autorun
 * files, which the host runs automatically. Autorun files are read-only under --rw, set aside when
 * they appear there, and held back by sbx-diff. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum sensitive_kind {
    SECRET, /* a regular file; in a home folder, also a folder */
    SECRET_FOLDER,
    SECRET_ENV,        /* unless it is named like an example */
    SECRET_LINES,      /* shown without its tokens, since it also says where packages come from */
    SECRET_IF_KEY,     /* if it holds a private key; its certificates are shown */
    SECRET_IF_TOKEN,   /* if it holds a token or a password */
    SECRET_GIT_CONFIG, /* shown without its credentials */

    AUTORUN_GIT,
    AUTORUN_TOOL,
    AUTORUN_LOGIN,
    AUTORUN_SBX,

    /* A folder that a package manager fills. The secrets and settings in it are those of other
     * people's projects, and no tool reads them. */
    DEPENDENCIES,
};

/* The kinds of folder in which a pattern counts, as bits. */
enum sensitive_scope {
    IN_ANY_FOLDER = 1,
    IN_DOTFILES = 2, /* a home folder, or the top of a grant, which may be copied or linked there */
    IN_HOME = 4,
    IN_GIT_FOLDER = 8, /* .git, or a bare repository */
};

struct sensitive {
    enum sensitive_kind kind;
    enum sensitive_scope scope;

    /* A relative path. Without a slash it may have one `*`. Letter case is ignored, as some file
     * systems ignore it. */
    const char *pattern;
    const char *beside; /* the pattern counts only if this file is beside it; or NULL */
};

/* The last row has no pattern. */
const struct sensitive *sensitive_table(void);

/* Changes when the table does. */
uint32_t sensitive_table_hash(void);

/* The variables that can move a secret elsewhere, with spaces between them. */
extern const char secret_variables[];

static inline bool is_secret(const struct sensitive *row)
{
    return row->kind < AUTORUN_GIT;
}

static inline bool is_autorun(const struct sensitive *row)
{
    return row->kind >= AUTORUN_GIT && row->kind <= AUTORUN_SBX;
}

/* match.c. If `name` matches the first component of the row's pattern, returns the rest of that:
 * "" or "/more". Otherwise NULL. */
const char *sensitive_match(const struct sensitive *row, const char *name);

/* Whether a search must stop at `name`: it is .git or HEAD, or starts the pattern of a secret or an
 * autorun file that counts outside home folders. */
bool is_sensitive_name(const char *name);

/* Whether the folder at an absolute path is one of DEPENDENCIES. */
bool is_dependency_folder(const char *path);

/* Whether `folder` is or lies in such a folder, of those at and beneath `top`. */
bool is_among_dependencies(const char *folder, const char *top);

/* Whether git would take the folder `path`, relative to `at`, for a repository's git folder. */
bool is_git_folder(int at, const char *path);

/* content.c. Whether a name is like .env.example. */
bool is_example_name(const char *name);

bool text_has_private_key(const char *text);

/* Whether a setting in `text` seems to give a token or a password, not just a variable's name. */
bool text_has_token(const char *text);

/* A copy of `text` in which no URL has a user's token or password. */
char *text_without_logins(const char *text);

/* The same with only the lines that are settings or comments, and give no token. */
char *text_without_tokens(const char *text);

/* Only the certificates in PEM. */
char *text_of_certificates(const char *text);
