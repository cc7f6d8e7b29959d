# shellcheck shell=bash

# make_repository FOLDER [OPTION]...: one commit, "first", in which `file` holds "one". The caller
# gets an identity in ~/.gitconfig.
make_repository() {
    need git
    unset XDG_CONFIG_HOME GIT_CONFIG_GLOBAL
    export GIT_CONFIG_NOSYSTEM=1
    git config --global user.name "Some One"
    git config --global user.email one@example.org
    git init -q -b main "${@:2}" "$1"
    echo one >"$1/file"
    git -C "$1" add file
    git -C "$1" commit -q -m first
}
