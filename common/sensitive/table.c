#include "sensitive/table.h"

#include "base/memory.h"
#include "base/strings.h"

/* Here a row has many patterns, with spaces between them. */
/* clang-format off */
static const struct sensitive groups[] = {
    /* Secrets in a project. */
    {SECRET_ENV, IN_ANY_FOLDER, .pattern =
     ".env .env.* .env~ .env-* .env_* *.env .dev.vars .dev.vars.* .secrets"},
    {SECRET_IF_TOKEN, IN_ANY_FOLDER, .pattern = ".envrc .envrc.* .flaskenv *.tfvars"},
    {SECRET, IN_ANY_FOLDER, .pattern = ".streamlit/secrets.toml"},

    /* The tokens of package managers, and of other clients. */
    {SECRET, IN_ANY_FOLDER, .pattern =
     ".pypirc .netrc _netrc .git-credentials .cargo/credentials .cargo/credentials.toml "
     ".gem/credentials .aws/credentials .docker/config.json .dockercfg .kube/config .pgpass "
     ".vault-token .*_history"},
    {SECRET_LINES, IN_ANY_FOLDER, .pattern =
     ".npmrc .npmrc.* .npmrc~ .yarnrc .yarnrc.yml pip.conf .condarc gradle.properties"},
    {SECRET_IF_TOKEN, IN_ANY_FOLDER, .pattern =
     "bunfig.toml .bunfig.toml uv.toml auth.toml auth.json .bundle/config .m2/settings.xml "
     ".mvn/settings.xml nuget.config .terraformrc .sentryclirc"},

    /* Private keys. */
    {SECRET_FOLDER, IN_ANY_FOLDER, .pattern = ".ssh .ssh.* .gnupg"},
    {SECRET, IN_ANY_FOLDER, .pattern =
     "id_rsa id_dsa id_ecdsa id_ecdsa_sk id_ed25519 id_ed25519_sk master.key *.p12 *.pfx *.ppk "
     "*.jks *.keystore"},
    {SECRET_IF_KEY, IN_ANY_FOLDER, .pattern =
     "id_rsa* id_dsa* id_ecdsa* id_ed25519* *_rsa *_ecdsa *_ed25519 *_key *.key *.pem *.p8 *.asc "
     "credentials.json service-account*.json service_account*.json"},

    /* Secrets in a home folder: git, clouds, containers, packages, key rings and coding agents. */
    {SECRET_GIT_CONFIG, IN_DOTFILES, .pattern = ".gitconfig .gitconfig.* .config/git/config"},
    {SECRET, IN_HOME, .pattern =
     ".config/git/credentials .config/gh .config/glab-cli .config/hub .subversion/auth"},
    {SECRET, IN_HOME, .pattern =
     ".aws .azure .oci .boto .s3cfg .gsutil .config/gcloud .config/doctl .config/hcloud "
     ".config/openstack .config/rclone .config/sops .config/op .fly .pulumi/credentials.json "
     ".terraform.d/credentials.tfrc.json .databrickscfg .my.cnf .mylogin.cnf"},
    {SECRET, IN_HOME, .pattern =
     ".docker .kube .minikube .config/containers/auth.json .config/helm"},
    {SECRET, IN_HOME, .pattern =
     ".m2/settings-security.xml .hex/hex.config .local/share/gem/credentials "
     ".config/dart/pub-credentials.json .cache/huggingface/token "
     ".cache/huggingface/stored_tokens .huggingface/token .kaggle"},
    {SECRET, IN_HOME, .pattern =
     ".password-store .pki .local/share/keyrings .local/share/kwalletd .Xauthority"},
    {SECRET, IN_DOTFILES, .pattern = ".claude.json.*"},
    {SECRET, IN_HOME, .pattern =
     ".claude.json .claude/.credentials.json .codex/auth.json .gemini/oauth_creds.json "
     ".config/github-copilot .local/share/opencode/auth.json"},

    /* Browsers, mail, and command histories. */
    {SECRET, IN_HOME, .pattern =
     ".mozilla .librewolf .thunderbird .config/mozilla .config/chromium .config/google-chrome "
     ".config/google-chrome-beta .config/BraveSoftware .config/microsoft-edge .config/opera "
     ".config/vivaldi snap/firefox snap/chromium .var/app"},
    {SECRET, IN_HOME, .pattern =
     ".history .histfile .zhistory .zsh_sessions .lesshst .viminfo "
     ".local/share/fish/fish_history .local/share/atuin .local/state/bash .local/state/zsh "
     ".config/nushell/history.txt"},

    /* What git runs. */
    {AUTORUN_GIT, IN_GIT_FOLDER, .pattern = "hooks config config.worktree commondir rebase-merge"},
    {AUTORUN_GIT, IN_ANY_FOLDER, .pattern =
     ".githooks .husky .pre-commit-config.yaml lefthook.yml lefthook-local.yml .lefthook.yml "
     ".lefthook"},
    {AUTORUN_GIT, IN_DOTFILES, .pattern = ".gitconfig .config/git"},

    /* What shells, editors and other tools run on entering a folder. */
    {AUTORUN_TOOL, IN_ANY_FOLDER, .pattern =
     ".envrc .mise.toml .mise.local.toml mise.toml mise.local.toml .cargo/config "
     ".cargo/config.toml .gdbinit .lldbinit .hg/hgrc .devcontainer .devcontainer.json "
     ".dir-locals.el .exrc .nvim.lua .nvimrc .lazy.lua .vimrc .idea .vscode/launch.json "
     ".vscode/mcp.json .vscode/settings.json .vscode/tasks.json *.code-workspace "
     ".zed/settings.json .zed/tasks.json .helix/languages.toml"},
    {AUTORUN_TOOL, IN_DOTFILES, .pattern =
     ".config/direnv .config/mise .config/nvim .emacs .emacs.d .config/emacs .vim .tmux.conf "
     ".config/tmux .config/Code/User/settings.json .vscode/extensions"},

    /* The settings of coding agents, which can name hooks and servers. */
    {AUTORUN_TOOL, IN_ANY_FOLDER, .pattern =
     ".mcp.json .aider.conf.yml .amazonq/mcp.json .claude/agents .claude/commands "
     ".claude/hooks .claude/settings.json .claude/settings.local.json .claude/skills "
     ".clinerules/hooks .codex/config.toml .codex/hooks.json .codex/rules "
     ".continue/config.json .continue/config.yaml .continue/mcpServers .cursor/cli.json "
     ".cursor/hooks .cursor/hooks.json .cursor/mcp.json .gemini/settings.json .github/hooks "
     ".kiro/hooks .kiro/settings .opencode opencode.json opencode.jsonc .qwen/settings.json "
     ".roo/mcp.json .windsurf/hooks.json"},
    {AUTORUN_TOOL, IN_DOTFILES, .pattern =
     ".claude.json .claude/plugins .codeium/windsurf/mcp_config.json .config/opencode "
     ".copilot/mcp-config.json"},

    /* What a shell or a session runs as it starts. */
    {AUTORUN_LOGIN, IN_DOTFILES, .pattern =
     ".bash_aliases .bash_completion .bash_login .bash_logout .bash_profile .bashrc .bashrc.d "
     ".config/autostart .config/environment.d .config/fish .config/systemd .cshrc .kshrc "
     ".local/share/systemd .login .oh-my-zsh .pam_environment .profile .ssh .tcshrc .xinitrc "
     ".xprofile .xsession .xsessionrc .zlogin .zlogout .zprofile .zshenv .zshrc"},
    {AUTORUN_LOGIN, IN_HOME, .pattern = "bin .local/bin .cargo/env .nvm/nvm.sh"},

    {AUTORUN_SBX, IN_ANY_FOLDER, .pattern = ".sbx.json"},
    {AUTORUN_SBX, IN_DOTFILES, .pattern = ".config/sbx .cache/sbx .local/state/sbx"},

    {DEPENDENCIES, IN_ANY_FOLDER, .pattern =
     "node_modules bower_components site-packages dist-packages _deps .cache .npm .pnpm-store "
     ".yarn/unplugged .bun/install .cargo/git .cargo/registry pkg/mod .m2/repository "
     ".gradle/caches .pub-cache .terraform .nvm .pyenv .rustup .sdkman"},
    {DEPENDENCIES, IN_ANY_FOLDER, "vendor", "go.mod"},
    {DEPENDENCIES, IN_ANY_FOLDER, "vendor", "composer.json"},
    {DEPENDENCIES, IN_ANY_FOLDER, "vendor", "Cargo.toml"},
    {DEPENDENCIES, IN_ANY_FOLDER, "vendor", "Gemfile"},
    {DEPENDENCIES, IN_ANY_FOLDER, "deps", "mix.exs"},
};
/* clang-format on */

const char secret_variables[] =
    "AWS_CONFIG_FILE AWS_SHARED_CREDENTIALS_FILE AZURE_CONFIG_DIR CLOUDSDK_CONFIG DOCKER_CONFIG "
    "GH_CONFIG_DIR GNUPGHOME GOOGLE_APPLICATION_CREDENTIALS HISTFILE KUBECONFIG NETRC "
    "NPM_CONFIG_USERCONFIG PASSWORD_STORE_DIR REGISTRY_AUTH_FILE XAUTHORITY";

const struct sensitive *sensitive_table(void)
{
    static struct sensitive *rows;
    size_t count = 0;

    if (rows)
        return rows;
    for (const struct sensitive *group = groups; group < groups + COUNT(groups); group++)
        for (char *rest = xstrdup(group->pattern), *word; (word = strsep(&rest, " ")); count++) {
            rows = array_grow(rows, count, sizeof(*rows));
            rows[count] = (struct sensitive){group->kind, group->scope, word, group->beside};
        }
    rows = array_grow(rows, count, sizeof(*rows));
    return rows;
}

uint32_t sensitive_table_hash(void)
{
    uint32_t hash = 0;

    for (const struct sensitive *group = groups; group < groups + COUNT(groups); group++)
        hash = 31 * hash + (bytes_hash(group->pattern, strlen(group->pattern)) ^ group->scope);
    return hash;
}
