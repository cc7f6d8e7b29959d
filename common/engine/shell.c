#include "engine/shell.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"

/* Only the sandbox knows which shells it has: sbx-exec cannot see its files. So its own sh chooses,
 * by this script. $1 is the caller's shell. The underscores keep its variables apart from those
 * that the user passes in. */
static char script[] =
    /* The name goes into prompts, which shells expand. So it may hold nothing that they act on. */
    "case $" SANDBOX_VARIABLE " in\n"
    "'' | *[!A-Za-z0-9_.-]*) _mark='(sbx) ' ;;\n"
    "*) _mark=\"(sbx:$" SANDBOX_VARIABLE ") \" ;;\n"
    "esac\n"

    /* Trying it also passes over nologin, and a shell whose libraries are not shown. */
    "for _name in \"$1\" \"${1##*/}\" bash /bin/sh; do\n"
    "    _shell=$(command -v \"$_name\") && \"$_shell\" -c exit </dev/null >/dev/null 2>&1 && "
    "break\n"
    "done 2>/dev/null\n"
    "[ \"${_shell##*/}\" = \"${1##*/}\" ] ||\n"
    "    printf 'sbx: %s does not run in this sandbox; starting %s\\n' \"$1\" \"$_shell\" >&2\n"
    "export SHELL=\"$_shell\"\n"

    "case ${_shell##*/} in\n"
    /* An image's bashrc sets PS1, so the mark is added just before each prompt. */
    "bash*)\n"
    "    export PROMPT_COMMAND='[[ $PS1 != \"\\s-\\v\\\\$ \" ]] || PS1=\"\\w\\\\$ \"; '\\\n"
    "\"[[ \\$PS1 == *'$_mark'* ]] || PS1='$_mark'\\$PS1${PROMPT_COMMAND:+; $PROMPT_COMMAND}\" ;;\n"
    /* In a home folder without its files, zsh would start with a questionnaire. */
    "zsh*)\n"
    "    export PS1=\"$_mark%~%# \"\n"
    "    for _file in .zshenv .zprofile .zshrc .zlogin; do\n"
    "        [ -e \"${ZDOTDIR:-$HOME}/$_file\" ] && RPS1=$_mark exec \"$_shell\" -i\n"
    "    done\n"
    "    exec \"$_shell\" -f -i ;;\n"
    "fish*)\n"
    "    exec \"$_shell\" -i -C \"functions -c fish_prompt __sbx_prompt\n"
    "        function fish_prompt; printf %s '$_mark' (__sbx_prompt | string collect); end\" ;;\n"
    "*)\n"
    "    export PS1=\"$_mark\"'$PWD $ ' ;;\n"
    "esac\n"
    "exec \"$_shell\" -i\n";

static char *callers_shell(void)
{
    static char usual[] = "/bin/sh";
    char *shell = getenv("SHELL");

    return shell && *shell ? shell : usual;
}

bool shell_choose(struct policy *policy)
{
    static char *command[2];

    if (!tier_is_native(policy->tier) || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return false;
    /* This is what the view is planned for, and what sbx-ls and sbx-diff show. */
    command[0] = callers_shell();
    policy->command = command;
    policy->starts_shell = true;
    return true;
}

bool shell_is_interactive(const struct policy *policy)
{
    static const char *const shells[] = {"ash", "bash", "dash", "fish", "ksh", "sh", "zsh"};
    char *const *word = policy->command;
    bool is_shell = false;

    for (size_t i = 0; *word && i < COUNT(shells); i++)
        is_shell = is_shell || streq(path_name(*word), shells[i]);
    /* An operand is a script, or the command of -c. */
    while (is_shell && *++word)
        is_shell = **word == '-';
    return policy->starts_shell || (is_shell && isatty(STDIN_FILENO));
}

char **shell_command(void)
{
    static char sh[] = "/bin/sh", option[] = "-c";
    static char *command[] = {sh, option, script, sh, NULL, NULL};

    command[COUNT(command) - 2] = callers_shell();
    return command;
}

void environment_name_sandbox(struct strings *environment, const struct policy *policy,
                              const char *id)
{
    /* A container has what its config says. A module or a script has only what is granted. */
    if (!policy->container.root && tier_is_native(policy->tier) &&
        !strings_lookup(&policy->env, SANDBOX_VARIABLE)) {
        AUTO_FREE char *entry = xasprintf(SANDBOX_VARIABLE "=%s", policy->name ?: id);

        strings_set(environment, entry);
    }
}
