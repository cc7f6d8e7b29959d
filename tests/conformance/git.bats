# Repositories: the host's git runs what it finds in .git, so a sandbox must not change it.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load runner

git_as_tester=(git -c user.name=Tester -c user.email=tester@example.org)

# repository FOLDER
repository() {
    need git
    git init -q "$1"
    "${git_as_tester[@]}" -C "$1" commit -q --allow-empty -m first
}

@test "git reads a repository in the current folder" {
    repository .
    touch new
    run -0 sandbox sh -ec 'git log --format=%s; git status --short'
    same "$output" $'first\n?? new'
}

@test "under -w .git is wholly read-only" {
    repository .
    sandbox -w touch file
    for path in .git/config .git/hooks/pre-commit .git/objects/new .git/new; do
        read_only -w touch "$path"
    done
}

@test "under -w .git cannot be renamed or removed" {
    repository .
    run -1 sandbox -w mv .git old
    run -1 sandbox -w rm -rf .git
    same "$(ls -A) $(git log --format=%s)" ".git first"
}

@test "a repository deeper in a writable grant is protected, and cannot be swapped" {
    repository vendor/library
    sandbox -w touch vendor/library/file
    read_only -w touch vendor/library/.git/config
    run -1 sandbox -w mv vendor old
    run -1 sandbox -w mv vendor/library vendor/old
}

@test ".git is protected in a grant with another destination" {
    repository "$OUTSIDE"
    read_only --rw "$OUTSIDE:/src" touch /src/.git/config
}

@test ".git is writable when granted by name" {
    repository .
    sandbox -w --rw .git "${git_as_tester[@]}" commit -q --allow-empty -m second
    sandbox --rw .git -w "${git_as_tester[@]}" commit -q --allow-empty -m third
    same "$(git log --format=%s | xargs)" "third second first"
}

@test "a .git that is a link is kept, with what it points to" {
    repository .
    mv .git store
    ln -s store .git
    read_only -w touch store/config
    run -1 sandbox -w rm .git
    [[ -L .git ]]
}

@test "in a worktree the .git file is kept" {
    repository "$OUTSIDE"
    git -C "$OUTSIDE" worktree add -q "$PWD/tree"
    cd tree
    run -1 sandbox -w sh -c 'echo "gitdir: elsewhere" >.git || rm .git'
    same "$(sandbox git log --format=%s)" first
}

@test "a killed run leaves no placeholder in an empty folder or in a worktree" {
    repository "$OUTSIDE"
    git -C "$OUTSIDE" worktree add -q "$PWD/tree"
    mkdir empty
    for folder in "$PWD/empty" "$PWD/tree"; do
        cd "$folder"
        before=$(ls -A)
        start -w sh -c "echo ready; sleep $LONG"
        same "$(ls -A)" "$before"
        kill -KILL "$RUNNER_PID"
        finish 137
        same "$(ls -A)" "$before"
    done
    same "$(git status --short)" ""
}

@test "a worktree and a submodule can commit once .git is granted by name" {
    repository "$OUTSIDE"
    git -C "$OUTSIDE" worktree add -q "$PWD/tree"
    (cd tree && sandbox -w --rw "$OUTSIDE/.git" "${git_as_tester[@]}" commit -q --allow-empty -m tree)
    same "$(git -C tree log -1 --format=%s)" tree

    repository super
    cd super
    git -c protocol.file.allow=always submodule -q add "$OUTSIDE" sub
    run -128 sandbox -w "${git_as_tester[@]}" -C sub commit -q --allow-empty -m sub
    sandbox -w --rw .git "${git_as_tester[@]}" -C sub commit -q --allow-empty -m sub
}

@test "the bare repository behind a worktree is kept, unless it is granted by name" {
    repository "$OUTSIDE"
    git clone -q --bare "$OUTSIDE" store.git
    git -C store.git worktree add -q ../tree
    read_only -w touch store.git/hooks/post-checkout
    run -255 sandbox -w git -C tree config some.key value
    sandbox -w --rw store.git "${git_as_tester[@]}" -C tree commit -q --allow-empty -m second
}

@test "repositories and submodules are protected however large the tree is" {
    repository "$OUTSIDE"
    repository .
    git -c protocol.file.allow=always submodule -q add "$OUTSIDE" a/b/c/sub
    repository z/y/repo
    repository node_modules/x/y
    seq 25000 | (cd a && xargs touch)
    for path in a/b/c/sub/.git z/y/repo/.git/hooks/pre-commit node_modules/x/y/.git/config; do
        read_only -w touch "$path"
    done
    sandbox -w touch a/b/c/sub/file
}

@test "a bare repository takes a push, but keeps its settings and hooks" {
    repository .
    git init -q --bare remote
    sandbox -w git push -q remote HEAD:refs/heads/main
    read_only -w touch remote/hooks/update
    read_only -w touch remote/config
    same "$(git -C remote log --format=%s main)" first
}

@test "the hooks and settings that a repository keeps in its checkout are read-only" {
    repository .
    mkdir tools scripts sub
    touch tools/pre-push scripts/check shared.cfg
    ln -s ../../scripts/check .git/hooks/pre-commit
    git config include.path ../shared.cfg
    git config --file shared.cfg core.hooksPath tools
    for path in tools/pre-push tools/new scripts/check shared.cfg; do
        read_only -w touch "$path"
    done
    git config --file shared.cfg core.hooksPath sub/later/hooks
    sandbox --rw sub sh -ec 'mkdir -p sub/later/hooks; touch sub/later/hooks/pre-commit'
    same "$(ls sub/later)" hooks.sbx-held
}
