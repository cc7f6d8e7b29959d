# After a run with --rw, the host runs nothing automatically that the sandbox wrote.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load stay

AUTORUN=(.envrc .mcp.json .sbx.json .vscode/tasks.json .claude/settings.json .codex/config.toml
    .cursor/hooks.json opencode.json app.code-workspace sub/deep/.envrc .bashrc)

plant='for file; do mkdir -p "$(dirname "$file")"; echo planted >>"$file"; done'

# Whether git in that folder runs the program that leaves $PWD/ran.
git_runs_it() {
    rm -f ran
    git -C "$1" status >/dev/null 2>&1 || true
    git -C "$1" -c user.name=T -c user.email=t@example.org commit -q --allow-empty -m x \
        >/dev/null 2>&1 || true
    [[ -e ran ]]
}

@test "an autorun file that exists is read-only, unless it is granted by name" {
    sh -c "$plant" sh "${AUTORUN[@]}"
    run -0 sandbox --no-config -w sh -c 'for file; do
        { echo more >>"$file" || rm "$file" || mv "$file" old; } 2>/dev/null && echo "$file"
    done; mv .vscode old || mv sub old || touch .vscode/notes' sh "${AUTORUN[@]}"
    same "$(grep -vc busy <<<"$output")" 0
    same "$(cat "${AUTORUN[@]}" | uniq)" planted
    run -0 sandbox --no-config -w --rw .envrc sh -c "$plant" sh .envrc
    same "$output$(wc -l <.envrc)" 2
    sandbox --no-config -w --allow-autorun sh -c "$plant" sh .mcp.json new/.envrc
    same "$(cat .mcp.json new/.envrc | wc -l)" 3
}

@test "an autorun file that appears is set aside, told and reported" {
    run -0 reported -w sh -c "$plant" sh "${AUTORUN[@]}" .husky/pre-commit Makefile
    for file in "${AUTORUN[@]}" .husky; do
        [[ ! -e $file && -e $file.sbx-held ]] || fail "$file"
        report_has ".set_aside | index(\"$PWD/$file\") != null"
    done
    same "$(report '.set_aside | length') $(cat Makefile .envrc.sbx-held | xargs)" "12 planted planted"
    contains "$output" "set aside '$PWD/"
    contains "${lines[10]}" "and 2 more"
}

@test "a file that was set aside earlier is not replaced" {
    sandbox -w sh -c 'echo one >.envrc'
    run -0 sandbox -w sh -c 'echo two >.envrc'
    contains "$output" "set aside '$PWD/.envrc' as '.envrc.sbx-held.2'"
    same "$(cat .envrc.sbx-held .envrc.sbx-held.2 | xargs)" "one two"
}

@test "links, renames and closed folders hide nothing from the check" {
    mkdir -p linked
    ln -s elsewhere linked/.envrc
    echo mine >"$OUTSIDE/tasks.json"
    sandbox -w sh -ec 'mkdir -p x node_modules/p closed/in; echo planted >x/tasks.json; ln -s x .vscode
        ln -s "$1" x/.vscode; echo planted >linked/elsewhere
        echo planted >node_modules/p/.envrc; mv node_modules/p moved
        echo planted >closed/in/.envrc; chmod 500 closed/in; chmod 100 closed' sh "$OUTSIDE"
    same "$(stat -c %a closed closed/in | xargs)" "100 500"
    for file in .vscode x/.vscode linked/elsewhere moved/.envrc closed/in/.envrc; do
        [[ ! -e $file && -e $file.sbx-held ]] || fail "$file"
    done
    same "$(ls "$OUTSIDE")" tasks.json
}

@test "in the home folder, start-up files stay as they are" {
    cd "$HOME"
    mkdir -p .config dotfiles
    echo mine | tee .bashrc >dotfiles/zshrc
    ln -s dotfiles/zshrc .zshrc
    read_only -w sh -c "$plant" sh .bashrc
    sandbox -w sh -c "$plant" sh .profile .ssh/authorized_keys .local/bin/ls notes
    [[ -e .profile.sbx-held && -e .ssh.sbx-held && -e .local/bin.sbx-held && -e notes ]]
    sandbox --rw .config sh -c "$plant" sh "$HOME/.config/autostart/x.desktop"
    same "$(ls .config)" autostart.sbx-held
    cd dotfiles
    read_only -w sh -c "$plant" sh zshrc
}

@test "a new repository works, but runs nothing" {
    need git
    script "$OUTSIDE/program" "touch '$PWD/ran'"
    make_repository='git init -q "$1"; cd "$1"; git config user.name Me
        git config core.fsmonitor "$2"; printf "#!/bin/sh\n$2\n" >.git/hooks/pre-commit
        chmod +x .git/hooks/pre-commit'
    sandbox -w --allow-autorun sh -ec "$make_repository" sh allowed "$OUTSIDE/program"
    git_runs_it allowed
    run -0 reported -w sh -ec "$make_repository" sh sub "$OUTSIDE/program"
    same "$(report '.set_aside | sort')" \
        "[\"$PWD/sub/.git/config\",\"$PWD/sub/.git/hooks/pre-commit\"]"
    not git_runs_it sub
    same "$(git -C sub config user.name) $(git -C sub log --format=%s)" "Me x"
    same "$(stat -c %u sub/.git/config)" "$(id -u)"
}

@test "a repository runs nothing in any of its disguises" {
    need git
    script "$OUTSIDE/program" "touch '$PWD/ran'"
    disguises='arm() { git config --file "$1" core.fsmonitor "$program"; }
        program=$1
        git init -q --bare bare; arm bare/config
        git -C bare config core.bare false; git -C bare config core.worktree .
        git init -q --separate-git-dir store apart; arm store/config
        git init -q included; arm included/more; git -C included config include.path ../more
        git init -q linked; mv linked/.git/config linked/c; ln -s ../c linked/.git/config; arm linked/c
        git init -q common; cp -r common/.git common/c; rm common/c/HEAD; arm common/c/config
        echo ../c >common/.git/commondir
        git init -q node_modules/p; arm node_modules/p/.git/config'
    folders=(bare apart included linked common node_modules/p)
    mkdir allowed
    (cd allowed && sandbox -w --allow-autorun sh -ec "$disguises" sh "$OUTSIDE/program")
    sandbox -w sh -ec "$disguises" sh "$OUTSIDE/program"
    for folder in "${folders[@]}"; do
        git_runs_it "allowed/$folder" || fail "$folder is no disguise"
        not git_runs_it "$folder" || fail "$folder"
    done
}

@test "a .git file may come seconds before its repository, but not without it" {
    need git
    run -0 sandbox -w sh -ec 'for name in slow never; do
            mkdir $name $name.git; echo "gitdir: ../$name.git" >$name/.git
        done
        sleep 2; git init -q --bare slow.git'
    same "$(find . -name '*.sbx-held*')" ./never/.git.sbx-held
}

@test "git init, clone, submodules and worktrees go without a word" {
    need git
    run -0 sandbox -w sh -ec 'export GIT_CONFIG_PARAMETERS="$1"
        git init -q one; git -C one commit -q --allow-empty -m first
        git clone -q one two; git clone -q --bare one three.git; cd two
        git submodule -q add ../one sub; git commit -q -m second; git worktree add -q ../tree' \
        sh "'user.name=T' 'user.email=t@example.org' 'protocol.file.allow=always'"
    same "$output$(find . -name '*.sbx-held*')" ""
    same "$(git -C tree log --format=%s | xargs) $(git -C two/sub log --format=%s)" "second first first"
    git -C two fetch -q origin
}

@test "packages can carry such files, and be removed" {
    files=(go.mod node_modules/{a,@s/b/node_modules/c}/{.envrc,.env,.npmrc,.vscode/settings.json,.idea/x}
        .venv/lib/python3/site-packages/p/.envrc vendor/v/.vscode/tasks.json)
    run -0 reported -w sh -c "$plant" sh "${files[@]}"
    same "$output$(report .set_aside) $(cat "${files[@]}" | uniq)" "[] planted"
    run -0 reported -w rm -rf node_modules .venv vendor
    same "$output$(report .hidden) $(ls -A)" "[] go.mod"
}

@test "a file is set aside after a KILL of the runner and its group" {
    : >"$LOG"
    setsid "${RUNNER[@]}" -w sh -c "echo planted >.envrc; echo ready; sleep $LONG" >"$LOG" 2>&1 3>&- &
    wait_until grep -q ready "$LOG"
    kill -KILL -- "-$!"
    wait_until grep -q "set aside '$PWD/.envrc'" "$LOG"
    same "$(ls -A)" .envrc.sbx-held
}

@test "in a sandbox that stays, a file is set aside while it runs, and before sbx-exec returns" {
    echo TOKEN=1 >.env
    sandbox -d --name box -w sh -c "echo planted >.envrc; sleep $LONG"
    wait_until test -e .envrc.sbx-held
    wait_until sh -c 'sbx-logs box 2>&1 | grep -q "set aside"'
    run -0 bounded sbx-exec --report "$REPORT" box sh -c "$plant" sh .mcp.json
    [[ ! -e .mcp.json ]]
    contains "$output" "set aside '$PWD/.mcp.json'"
    same "$(report '[.set_aside, .hidden]')" "[[\"$PWD/.mcp.json\"],[\"$PWD/.env\"]]"
    sbx-kill box
}

@test "a protected file that the host replaces is trusted only if git has it" {
    need git
    echo mine | tee .envrc .mcp.json >.exrc
    git init -q .
    git add .
    sandbox -d --name box -w
    echo edited >>.exrc
    rm .envrc .mcp.json
    git checkout -q .mcp.json
    bounded sbx-exec box sh -c 'echo planted >.envrc' || in_vm || in_gvisor
    sbx-kill box
    [[ ! -e .envrc ]]
    same "$(cat .exrc .mcp.json | xargs)" "mine edited mine"
}

@test "a new checkout cannot supply the hooks that the host's settings name" {
    need git
    git config --global core.hooksPath .hooks
    git init -q .
    git config core.hooksPath tools/hooks
    git init -q old
    sandbox -w sh -ec 'git init -q new; mkdir sub; echo "gitdir: ../.git" >sub/.git; '"$plant" \
        sh {new,old}/.hooks/pre-commit sub/tools/hooks/pre-commit
    [[ -e new/.hooks.sbx-held && -e old/.hooks.sbx-held && -e sub/.git.sbx-held ]]
}

@test "an index of the sandbox's vouches for no file, in this run or a later one" {
    need git
    mkdir sub
    sandbox -w --rw sub sh -ec 'git init -q; echo planted >sub/.envrc; git add sub'
    sandbox -w sh -ec 'echo planted >sub/.envrc'
    same "$(ls -A sub)" $'.envrc.sbx-held\n.envrc.sbx-held.2'
}

@test "a link does not make a project's folder of one among dependencies" {
    sandbox -w sh -ec 'mkdir .cache; ln -s .cache/app app; ln -s .cache/packages node_modules'
    sandbox -w sh -c "$plant" sh .cache/app/deep/.mcp.json .cache/packages/p/.mcp.json
    [[ -e app/deep/.mcp.json.sbx-held && -e node_modules/p/.mcp.json ]]
}

@test "a folder is still watched when the host has moved it, or its name ends in .git" {
    need git
    git init -q project.git
    stay --rw project.git:/p
    mv project.git moved
    inside sh -c "$plant" sh /p/.envrc
    [[ -e moved/.envrc.sbx-held && -d moved/.git ]]
}

@test "the run ends if the watcher is killed, and nothing stays" {
    start -w sh -c "echo planted >.envrc; echo ready; sleep $LONG"
    kill -KILL "$(pgrep -P "$RUNNER_PID" -x sbx-helper)"
    finish 125
    contains "$output" "watches the --rw folders has died"
    same "$(ls -A)" .envrc.sbx-held
}

@test "the caller's named policies are protected wherever XDG_CONFIG_HOME puts them" {
    mkdir -p settings/sbx
    echo '{}' >settings/sbx/own.json
    XDG_CONFIG_HOME=$PWD/settings read_only -w touch settings/sbx/own.json
    sandbox -w touch settings/sbx/own.json
}
