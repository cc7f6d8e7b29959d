#!/usr/bin/env bats
# sbx-diff in a git repository: what it shows, and what it takes to apply a repository's changes.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load conformance/runner

# repository [OPTION]...
repository() {
    need git
    git init -q -b main "$@"
    git config user.name Tester
    git config user.email tester@example.org
    seq 100 >long
    echo old | tee a b >/dev/null
    printf 'build/\n*.log\n.envrc\n' >.gitignore
    git add -A
    git commit -qm first
}

change() {
    sandbox --cow . bash -ec "$1"
}

@test "renames, commits, .git and ignored files are shown as git users expect" {
    for format in sha1 sha256; do
        mkdir "$format" && cd "$format"
        repository --object-format "$format"
        change 'git mv long moved; git commit -qm "Move it"; echo new >a; git commit -qam "$(printf "Edit \033[2J")"
            mkdir build; touch build/{1..20} x.log'
        run -0 sbx-diff
        same "$(sed -E 's/^commit [0-9a-f]{7}/commit ID/; s/^(in .git:).*/\1/' <<<"$output")" \
            $'M a\nR long -> moved\ncommit ID Edit \\x1b[2J\ncommit ID Move it\nin .git:\nignored: 22 added'
        same "$(sbx-diff --all | grep -c '^A build/')" 21
        contains "$(sbx-diff --all)" $'D long\nA moved'
        same "$(sbx-diff --last build/1)" 'A build/1'
        contains "$(sbx-diff --last .git)" 'M .git/refs/heads/main'
        cd ..
    done
}

@test "a sandbox cannot fold its work away, nor what the host would run" {
    repository
    change 'echo sneaky >>.gitignore; touch sneaky .envrc .git/hooks/pre-commit'
    same "$(sbx-diff)" $'A .envrc\nA .git/hooks/pre-commit\nM .gitignore\nA sneaky'
}

@test "looking runs nothing that a repository's settings name" {
    repository
    git config core.fsmonitor "touch '$OUTSIDE/ran'; false"
    change 'touch x.log; git -c core.fsmonitor=false commit -qm second --allow-empty'
    contains "$(sbx-diff)" 'ignored: 1 added'
    [[ ! -e $OUTSIDE/ran ]]
    git status >/dev/null
    [[ -e $OUTSIDE/ran ]]
}

@test "--stat and the patch agree with git's, for an edited rename too" {
    repository
    steps='sed 50d long >moved; rm long b; echo new >>a; printf "\0" >binary; touch x.log'
    change "$steps"
    run -0 sbx-diff --stat
    sbx-diff -u >../patch
    contains "$(<../patch)" $'rename from long\nrename to moved'
    git apply ../patch
    same "$(<moved)" "$(seq 100 | sed 50d)"
    [[ -e x.log && ! -e long ]]
    git add -A
    same "$(tr -s ' ' <<<"$output")" "$(git diff --cached --stat | tr -s ' ')"$'\nignored: 1 added'
}

@test "a terminal's patch leaves out the ignored files, and says so" {
    repository
    change 'echo x >x.log'
    run -0 "$TOOLS/terminal.py" sbx-diff -u </dev/null
    contains "$output" 'left out 1 change that git ignores'
    contains "$("$TOOLS/terminal.py" sbx-diff -u --all </dev/null)" b/x.log
}

@test "without git or the folder, the list is plain" {
    repository
    sandbox --cow . --changes ../out.tar sh -c 'touch x.log; mv long moved'
    same "$(PATH=$SBX_BUILD sbx-diff ../out.tar)" $'R long -> moved\nA x.log'
    cd ..
    mv work gone
    same "$(sbx-diff out.tar)" $'R long -> moved\nA x.log'
}

# Has the host's git write its index again, with nothing new staged.
refresh() {
    local before
    before=$(cksum <.git/index)
    touch -d "$RANDOM seconds ago" long
    git status --short >/dev/null
    [[ $(cksum <.git/index) != "$before" ]]
}

@test "a refreshed index is no conflict, after the run or during it, in any version" {
    repository
    for version in 2 4; do
        git update-index --index-version $version
        echo "staged $version" >b
        git add b
        start --cow . sh -c 'echo "$1" >>a; git commit -qam "$1"; echo ready; sleep "$0"' "$LONG" "v$version"
        refresh
        kill "$RUNNER_PID"
        finish 143
        refresh
        sbx-diff --apply
        same "$(git log -1 --format=%s)$(git status --short)" "v$version"
        refresh
        sbx-diff --apply
    done
}

@test "what the host has staged meanwhile is one" {
    repository
    change 'echo new >a; git commit -qam second'
    echo mine >b
    git add b
    run -1 sbx-diff --apply
    contains "$output" "'.git/index' has changed on the host"
}

@test "a git that only looks, or is killed, changes nothing" {
    repository
    change 'touch a; git status >/dev/null; touch .git/index.lock'
    run -1 sbx-diff
    contains "$output" 'no changes are kept'
}

@test "a rebase that has stopped is applied whole, or not at all" {
    repository
    git checkout -qb topic
    echo topic >a
    git commit -qam topic
    git checkout -q main
    echo main >a
    git commit -qam main
    git checkout -q topic
    run -1 change 'git rebase main'
    for paths in '' .git/rebase-merge '--force .git'; do
        # shellcheck disable=SC2086
        run -1 sbx-diff --apply --last $paths
        contains "$output" 'in the middle of a rebase'
        same "$(git status --short --branch)" '## topic'
    done
    sbx-diff --apply --last . .git/rebase-merge
    git rebase --abort
    same "$(git status --short --branch) $(<a)" '## topic topic'
}

@test "a hidden file that git has been made to commit as empty or deleted is a conflict" {
    repository
    mkdir keys
    echo secret >keys/k
    git add keys
    git commit -qm keys
    for script in 'rm .git/index; git add b' 'git read-tree HEAD; git add keys' \
        'git read-tree HEAD; git add b; git branch side $(git commit-tree -p HEAD -m x $(git write-tree))
            git read-tree HEAD' \
        'git read-tree HEAD; git commit -qm x keys; git read-tree HEAD~'; do
        sandbox --cow . --hide b --hide keys sh -ec "$script"
        run -1 sbx-diff --apply
        contains "$output" 'was hidden, and git in the sandbox has taken it for empty or deleted'
    done
    sbx-diff --apply --force
}

@test "the sandbox's git gc deletes no object that the host has come to need" {
    repository
    git commit -q --allow-empty -m spare
    spare=$(git rev-parse HEAD)
    git reset -q --hard HEAD~
    change 'git reflog expire --expire=now --all; git gc -q --prune=now; ! git cat-file -e '"$spare"
    git branch saved "$spare"
    sbx-diff --apply
    git fsck --strict
    same "$(git log -1 --format=%s saved)" spare
    change 'rm -rf .git'
    sbx-diff --apply
    [[ ! -e .git ]]
}

@test "a path in the changes leads git to no repository outside the folder" {
    (cd "$OUTSIDE" && repository)
    sandbox --cow . sh -ec 'mkdir -p "$0/.git/refs/heads"; echo "$1" >"$0/.git/refs/heads/m"' \
        $'x\n'"$OUTSIDE" "$(git -C "$OUTSIDE" commit-tree -m outside 'HEAD^{tree}')"
    lacks "$(sbx-diff)" commit
}

@test "only git's own lock files are left out" {
    mkdir -p .git/trees/x
    change 'touch Cargo.lock .git/trees/x/Cargo.lock .git/HEAD.lock'
    same "$(sbx-diff --all)" $'A .git/trees/x/Cargo.lock\nA Cargo.lock'
}

@test "a tracked file is hidden from a writable .git only once git skips it, and stays so" {
    repository
    refused "cannot hide 'b' while .git is writable" -w --rw .git --hide b
    git update-index --skip-worktree b
    echo secret >untracked
    sandbox -w --rw .git --hide b --hide untracked sh -ec 'echo new >a; git add -A; git commit -qm second'
    same "$(git show --format= --name-only HEAD)" a
    sandbox --cow . --hide b --hide long sh -ec 'echo newer >a; git commit -qam third'
    sbx-diff --apply
    same "$(git ls-files -v b long | xargs)" 'S b H long'
}
