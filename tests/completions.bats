#!/usr/bin/env bats
# The completion scripts, in the real shells: type a line, press Tab, look at the line.
# shellcheck disable=SC2016 # the quoted code is for other shells

load helpers

setup() {
    common_setup
    need script zsh fish
    bash_completion=/usr/share/bash-completion/bash_completion
    [[ -f $bash_completion ]] || missing "bash-completion is not installed"
    export HOME=$BATS_TEST_TMPDIR/home TERM=xterm LC_ALL=C.UTF-8
    export SCRIPTS=$SBX_BUILD/completions LINE_FILE=$BATS_TEST_TMPDIR/line
    unset "${!XDG_@}"
    mkdir -p "$HOME/bin" "$HOME/.local/share/fish/generated_completions" data
    touch database.txt policy.json

    # A command to wrap, with a completion of its own in each shell.
    PATH=$HOME/bin:$PATH
    ln -s "$(type -P true)" "$HOME/bin/wrapped-tool"
    cat >"$HOME/bashrc" <<'END'
unset HISTFILE
for script in "$SCRIPTS"/bash/*; do . "$script"; done
complete -W 'inner --timely' wrapped-tool
bind -x '"\C-t": printf %s "$READLINE_LINE" >"$LINE_FILE"; exit'
END
    cat >"$HOME/.zshrc" <<'END'
fpath=($SCRIPTS/zsh $fpath)
autoload -U compinit && compinit -u
_wrapped() { compadd -- inner --timely }
compdef _wrapped wrapped-tool
finish() { print -rn -- $BUFFER >$LINE_FILE; BUFFER=exit; zle accept-line }
zle -N finish && bindkey -e && bindkey '^T' finish
END
    printf '. %s\n. ~/bashrc\n' "$bash_completion" >"$HOME/.bashrc"
}

teardown() {
    common_teardown
}

# press_tab SHELL-COMMAND LINE: prints what the line has become.
press_tab() {
    rm -f "$LINE_FILE"
    # Through a FIFO that never ends: at the end of its input, script waits two seconds.
    [[ -p $HOME/keys ]] || mkfifo "$HOME/keys"
    {
        printf '%s\t\024\n' "$2" >&0
        SHELL=/bin/sh timeout $((30 * SBX_TIME_SCALE)) script -qec "exec $1" /dev/null >/dev/null
    } <>"$HOME/keys"
    cat "$LINE_FILE"
}

in_bash() {
    press_tab 'bash --rcfile ~/.bashrc -i' "$1"
}

in_plain_bash() {
    press_tab 'bash --rcfile ~/bashrc -i' "$1"
}

in_zsh() {
    press_tab 'zsh -d -i' "$1"
}

# fish can list what Tab would offer. It matches loosely, so keep what continues the word.
in_fish() {
    local word=${1##* } found=() offer
    while IFS=$'\t' read -r offer _; do
        [[ $offer != "$word"* ]] || found+=("$offer")
    done < <(fish -c 'set -p fish_complete_path $SCRIPTS/fish
        complete -c wrapped-tool -f -a inner; complete -c wrapped-tool -l timely
        complete -C $argv[1]' -- "$1")
    ((${#found[@]} != 1)) || word=${found[0]}
    printf '%s %s' "${1% *}" "$word"
}

# completes TYPED ADDED [SHELL...]: the mark that a shell puts after a word does not count.
completes() {
    local shells=("${@:3}") shell line
    ((${#shells[@]})) || shells=(bash zsh fish)
    for shell in "${shells[@]}"; do
        line=$("in_$shell" "$1")
        same "$shell: ${line%[ =/,]}" "$shell: $1$2" || return
    done
}

@test "long options" {
    completes 'sbx-run --time' out
    completes 'sbx-run -w -m 1G --ro data --no-tool' chains
    completes 'sbx-ls --no-h' eadings
    completes 'sbx-kill web --kill' -after
}

@test "choices, after a space and after =" {
    completes 'sbx-run --net h' ost
    completes 'sbx-run --net=h' ost
}

@test "files, folders, variables, and nothing for a number" {
    completes 'sbx-run --policy pol' icy.json
    completes 'sbx-run --policy=pol' icy.json
    completes 'sbx-run -C da' ta
    completes 'sbx-run -wC da' ta
    SBX_TEST_VARIABLE=1 completes 'sbx-run -e SBX_TEST_V' ARIABLE
    completes 'sbx-run --pids pol' ''
}

@test "the user's named policies" {
    mkdir -p ~/.config/sbx
    touch ~/.config/sbx/agent.json
    completes 'sbx-run --policy ag' ent
}

@test "a file name with a space is quoted" {
    touch 'my notes'
    completes 'sbx-run --ro my' '\ notes' bash zsh
}

@test "the command, after any form of option" {
    completes 'sbx-run wrapped-t' ool
    completes 'sbx-run -wt 5 -m1G --ro a:b -e A=b --net=host wrapped-t' ool
    completes 'sbx-run -w -- wrapped-t' ool
}

@test "the wrapped command's own completion takes over" {
    completes 'sbx-run wrapped-tool in' ner
    completes 'sbx-run --ro a:b -e A=b -t 5 wrapped-tool --time' ly
    completes 'sbx-run -- wrapped-tool -t in' ner
}

@test "bash needs no bash-completion" {
    completes 'sbx-run --net=h' ost plain_bash
    completes 'sbx-run -e A=b wrapped-t' ool plain_bash
    completes 'sbx-run wrapped-tool pol' icy.json plain_bash
}

@test "columns, with commas between them" {
    completes 'sbx-ls -o na' me
    completes 'sbx-ls -o id,na' me
    completes 'sbx-ls --output=id,name,ti' er
}

@test "sbx-check's modes and choices" {
    completes 'sbx-check --self' test
    completes 'sbx-check --advise --trust h' ostile
    completes 'sbx-check --require vm,kv' m
    completes 'sbx-check --audit --policy pol' icy.json
}

@test "signals" {
    completes 'sbx-kill -s HU' P
    completes 'sbx-kill -WIN' CH
}

@test "running sandboxes, by name and by id" {
    completes 'sbx-kill web' ''
    sbx-run --name webserver sleep 60 3>&- &
    wait_until sbx-kill -0 webserver 2>/dev/null
    completes 'sbx-kill web' server
    completes 'sbx-kill -k 1 web' server
    id=$(sbx-ls -q)
    completes "sbx-kill ${id:0:4}" "${id:4}"
}
