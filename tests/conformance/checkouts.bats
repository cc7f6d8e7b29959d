# git in worktrees, submodules and subfolders, and the caller's git settings.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load runner
load repository

@test "git works at the top of a linked worktree, which shows none of the main checkout" {
    make_repository "$OUTSIDE/main"
    echo private >"$OUTSIDE/main/notes"
    git -C "$OUTSIDE/main" remote add origin https://user:hunter2@example.org/r.git
    git -C "$OUTSIDE/main" worktree add -q "$PWD" -b feature
    run -0 sandbox sh -c 'git log --format=%s; git status --short --branch; git remote get-url origin
        ls -A "$1"' sh "$OUTSIDE/main"
    same "$output" $'first\n## feature\nhttps://example.org/r.git\n.git'
    read_only -w touch "$OUTSIDE/main/.git/hooks/pre-commit"
    read_only -w git branch other
}

@test "git works at the top of a submodule, which shows none of the project around it" {
    make_repository "$OUTSIDE/library"
    make_repository .
    git -c protocol.file.allow=always submodule add -q "$OUTSIDE/library" sub
    cd sub
    run -0 sandbox sh -c 'git log --format=%s; git status --short; ls -A .. ../.git'
    same "$output" $'first\n..:\n.git\nsub\n\n../.git:\nmodules'
}

@test "a .git shows no repository that does not point back" {
    make_repository "$OUTSIDE/main"
    git -C "$OUTSIDE/main" worktree add -q "$OUTSIDE/other"
    shown() { sandbox sh -c '[ -e "$1/config" ] && echo shown || echo hidden' sh "$OUTSIDE/main/.git"; }
    for target in .git .git/worktrees/other; do
        echo "gitdir: $OUTSIDE/main/$target" >.git
        same "$(shown)" hidden
    done
    # A folder of its own that points back, and names the repository as its common folder.
    mkdir -p worktrees/own
    echo "gitdir: worktrees/own" >.git
    echo "$PWD/.git" >worktrees/own/gitdir
    echo "$OUTSIDE/main/.git" >worktrees/own/commondir
    same "$(shown)" hidden
    ln -sf "$OUTSIDE/main/.git" .git
    same "$(shown)" hidden
    rm .git
    echo "gitdir: $OUTSIDE/main/.git/worktrees/other" >.git
    echo "$PWD/.git" >"$OUTSIDE/main/.git/worktrees/other/gitdir"
    same "$(shown)" shown
}

@test "--repo extends the current folder's grant to the repository, and no further" {
    make_repository project
    mkdir project/sub
    echo TOKEN=hunter2 >project/.env
    echo private >beside
    cd project/sub
    run -128 sandbox git log
    run -1 sandbox cat ../file
    run -0 sandbox --repo sh -c 'git log --format=%s; pwd; cat ../file ../.env; ls ../..'
    same "$output" "first"$'\n'"$PWD"$'\none\nproject'
    read_only --repo touch ../new
    sandbox --repo -w sh -c 'touch ../new here'
    [[ -e ../new && -e here ]]
    read_only --repo -w touch ../.git/new
    sandbox --repo --cow . sh -c 'echo two >../file'
    same "$(<../file)" one
    contains "$(sbx-diff)" file
    refused "with a destination" --repo --ro .:/src
}

@test "--repo does not show a home folder that is a repository, and needs no repository" {
    same "$(sandbox --repo pwd)" "$PWD"
    make_repository "$HOME"
    mkdir "$HOME/project"
    cd "$HOME/project"
    refused "the repository is all of" --repo
}

@test "a commit in a copy has the caller's name" {
    make_repository .
    same "$(sandbox --cow . sh -c 'git commit -q --allow-empty -m new; git log -1 --format="%an <%ae>"')" \
        "Some One <one@example.org>"
}

@test "git's settings arrive from every place where git reads them" {
    make_repository .
    mkdir -p "$OUTSIDE/config/git"
    printf '\xef\xbb\xbf[Pull]\r\n\tRebase = true\r\n[include]\r\n\tpath = more\r\n' >"$OUTSIDE/config/git/config"
    printf '[alias]\n\tst = status --short\n' >"$OUTSIDE/config/git/more"
    printf '[init]\n\tdefaultBranch = trunk\n[user]\n\tname = Overridden\n' >"$OUTSIDE/system"
    echo '*.tmp' >"$OUTSIDE/config/git/ignore"
    touch a.tmp b
    export XDG_CONFIG_HOME=$OUTSIDE/config GIT_CONFIG_SYSTEM=$OUTSIDE/system
    export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=merge.conflictStyle GIT_CONFIG_VALUE_0=diff3
    unset GIT_CONFIG_NOSYSTEM
    ask='for key in user.name pull.rebase init.defaultbranch merge.conflictstyle; do git config $key; done
        git st; git var GIT_AUTHOR_IDENT | cut -d">" -f1'
    expected=$'Some One\ntrue\ntrunk\ndiff3\n?? b\nSome One <other@example.org'
    same "$(GIT_AUTHOR_EMAIL=other@example.org sh -c "$ask")" "$expected"
    same "$(GIT_AUTHOR_EMAIL=other@example.org sandbox sh -c "$ask")" "$expected"
    printf '[user]\n\tname = "A \\"quoted\\" #name"\n' >"$OUTSIDE/global"
    same "$(GIT_CONFIG_GLOBAL=$OUTSIDE/global sandbox git config user.name)" 'A "quoted" #name'
    same "$(sandbox sh -c 'git config --global user.name New; git config user.name')" New
    same "$(git config user.name)" "Some One"
    run -1 sandbox --no-toolchains git config user.name
}

@test "conditional includes give the identity that they give outside, and no other" {
    make_repository "$HOME/work/project"
    git -C "$HOME/work/project" remote add origin https://example.org/team/r.git
    printf '[user]\n\temail = work@example.org\n' >"$HOME/.work"
    printf '[user]\n\temail = private@example.org\n' >"$HOME/.private"
    printf '[user]\n\tname = Team Member\n' >"$HOME/.team"
    git config --global 'includeIf.gitdir:~/work/.path' .work
    git config --global 'includeIf.gitdir:./private/.path' .private
    git config --global 'includeIf.hasconfig:remote.*.url:https://example.org/team/**.path' "$HOME/.team"
    cd "$HOME/work/project"
    ask='git config user.name; git config user.email'
    same "$(sandbox sh -c "$ask")" "$(sh -c "$ask")"
    same "$(sandbox --no-cwd --ro .:/src -C /src sh -c "$ask")" $'Team Member\nwork@example.org'
    lacks "$(sandbox sh -c 'cat ~/.gitconfig*')" private
}

@test "git's settings arrive without credentials or programs" {
    make_repository .
    cat >>"$HOME/.gitconfig" <<'END'
[credential]
    helper = !echo password=hunter2
[http]
    extraHeader = Authorization: Bearer hunter2
    proxy = user:hunter2@proxy.example.org
[url "https://hunter2@example.org/"]
    insteadOf = https://example.org/
[url "https://mirror.example.org/"]
    insteadOf = https://upstream.example.org/
[github]
    token = hunter2
[alias]
    deploy = !curl hunter2
    get = -c http.extraHeader=hunter2 fetch
[core]
    pager = hunter2
    editor = hunter2
    hooksPath = /hunter2
    sshCommand = hunter2
[diff "word"]
    textconv = hunter2
[commit]
    gpgSign = true
END
    export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=http.extraHeader GIT_CONFIG_VALUE_0=hunter2
    run -0 sandbox sh -c 'git config --list; env; cat ~/.gitconfig* /etc/gitconfig'
    lacks "$output" hunter2
    lacks "$output" gpgsign
    contains "$output" "url.https://mirror.example.org/.insteadof=https://upstream.example.org/"
    contains "$(sandbox --ro "$HOME/.gitconfig" git config --list)" hunter2
}

@test "git fails rather than commit a file without its filter" {
    make_repository .
    git config --global filter.big.clean 'sed s/^/pointer-/'
    git config --global filter.big.required true
    echo '*.bin filter=big' >.gitattributes
    echo data >a.bin
    run -128 sandbox --cow . git add a.bin
    contains "$output" "filter 'big' failed"
}

@test "Go is told not to ask a hidden .git" {
    make_repository .
    mkdir -p "$HOME/.config/go"
    echo GOFLAGS=-mod=mod >"$HOME/.config/go/env"
    unset GOFLAGS GOENV XDG_CONFIG_HOME
    same "$(sandbox --cow . --hide .git printenv GOFLAGS)" "-mod=mod -buildvcs=false"
    run -1 sandbox printenv GOFLAGS
}

@test "a link in a project does not choose the file that is copied as git's ignore file" {
    make_repository .
    echo '*.tmp' >ignore
    echo hunter2 >"$OUTSIDE/key"
    ln -s "$PWD/ignore" "$HOME/.ignore"
    git config --global core.excludesFile "$HOME/.ignore"
    contains "$(sandbox sh -c 'cat ~/.gitconfig.*')" '*.tmp'
    sandbox -w ln -sf "$OUTSIDE/key" ignore
    lacks "$(sandbox sh -c 'cat ~/.gitconfig*')" hunter2
}

@test "git finds its repository from a copied folder within the checkout" {
    make_repository .
    mkdir sub
    cd sub
    same "$(sandbox --rw .. --cow . --discard git log --format=%s)" first
}
