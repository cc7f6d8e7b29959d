# --git-write: commits reach the repository, whose settings, hooks and objects stay as they are.
# shellcheck disable=SC2016,SC2154

load runner
load repository

write() {
    sandbox -w --git-write "$@"
}

# The repository is whole, and the run has left nothing in it.
is_sound() {
    git fsck --strict --no-dangling
    same "$(ls -A "$(git rev-parse --git-common-dir)/sbx")" objects
    same "$(find "$(git rev-parse --git-common-dir)" -name 'tmp_*' -o -name '*.sbx-held*')" ""
}

WORK='echo two >>file; git stash -q; git stash pop -q; git commit -qam second
    git checkout -qb topic HEAD~; touch new; git add new; git commit -qm third
    git rebase -q --exec true main; git branch -q gone; git branch -qD gone 2>/dev/null; git tag -am v1 v1'

@test "--git-write allows commit, branch, stash and rebase" {
    make_repository .
    read_only -w git commit --allow-empty -m no
    run -0 write sh -ec "$WORK"
    same "$(git log --format='%s %an')" $'third Some One\nsecond Some One\nfirst Some One'
    same "$(git status --short --branch)" "## topic"
    same "$(find .git ! -user "$(id -u)")" ""
    is_sound
}

@test "it does so in a linked worktree, whose neighbours keep their state" {
    make_repository "$OUTSIDE/main"
    git -C "$OUTSIDE/main" worktree add -q "$OUTSIDE/other"
    git -C "$OUTSIDE/main" worktree add -q "$PWD" -b feature
    run -0 write sh -ec "$WORK"
    same "$(git log -1 --format=%s feature)" second
    run write sh -c 'git worktree prune; echo broken | tee "$1/HEAD" "$1/index"' sh "$OUTSIDE/main/.git"
    same "$(git -C "$OUTSIDE/other" status --short --branch)" "## other"
    same "$(git -C "$OUTSIDE/main" status --short --branch)" "## main"
    is_sound
}

@test "it does so in a submodule, from within and from above, and with --repo in a subfolder" {
    make_repository "$OUTSIDE/library"
    make_repository .
    git -c protocol.file.allow=always submodule add -q "$OUTSIDE/library" sub
    mkdir folder
    write sh -ec 'git -C sub commit -q --allow-empty -m inner; git commit -qam outer'
    (cd sub && write git commit -q --allow-empty -m within)
    (cd folder && write --repo git commit -qam again)
    same "$(git log --format=%s | xargs; git -C sub log --format=%s | xargs)" $'again outer first\nwithin inner first'
    read_only -w --git-write touch .git/modules/sub/hooks/pre-commit
    is_sound
    cd sub
    is_sound
}

@test "with --cow, a linked worktree's repository is copied too" {
    make_repository "$OUTSIDE/main"
    git -C "$OUTSIDE/main" worktree add -q "$PWD" -b feature
    sandbox --cow . --git-write sh -ec 'echo two >file; git commit -qam second'
    same "$(git log -1 --format=%s)" first
    sbx-diff --apply
    (cd "$OUTSIDE/main/.git" && sbx-diff --apply)
    same "$(git log -1 --format=%s; git status --short)" second
}

@test "the settings and hooks cannot be changed or replaced" {
    make_repository .
    script .git/hooks/post-commit "echo hook ran"
    before=$(cat .git/config .git/hooks/*)
    for autorun in "" --allow-autorun; do
        run write $autorun sh -c 'git config core.fsmonitor ./x; echo "[a]" >>.git/config
            echo x >.git/hooks/post-commit; touch .git/hooks/pre-commit; rm -f .git/config
            mv .git/hooks .git/old; mv .git old; mkdir -p .git/own; echo own >.git/commondir'
        same "$(cat .git/config .git/hooks/*)" "$before"
        [[ ! -e .git/hooks/pre-commit && ! -e .git/commondir && ! -e .git/old && ! -e old ]]
    done
    same "$(write git commit -q --allow-empty -m new 2>&1)" "hook ran"
    sandbox -w --rw .git git config core.abbrev 9
    same "$(git config core.abbrev)" 9
}

@test "the settings stay read-only after the host has replaced them" {
    make_repository .
    git config core.pager cat
    id=$(sandbox -d -w --git-write)
    git config branch.main.remote origin
    run sbx-exec "$id" sh -c 'echo "[user] name = Planted" >>.git/config'
    sbx-kill "$id"
    same "$(git config user.name; git config core.pager; git config branch.main.remote)" $'Some One\ncat\norigin'
    is_sound
}

DESTROY='chmod -R u+w .git 2>/dev/null; find .git -path "*objects/*" -type f | while read -r file; do
    echo gone >"$file"; done 2>/dev/null; rm -rf .git/objects .git/sbx .git/lfs 2>/dev/null; :'

@test "the objects that the repository has cannot be destroyed" {
    make_repository .
    git gc -q
    git commit -q --allow-empty -m loose
    mkdir -p .git/lfs/objects
    echo large >.git/lfs/objects/one
    loose=$(git rev-parse HEAD)
    write sh -c "$DESTROY"
    write sh -c 'mkdir -p ".git/objects/$1"; echo forged >".git/objects/$1/$2"' sh "${loose:0:2}" "${loose:2}"
    write sh -c 'git update-ref -d refs/heads/main; git reflog expire --expire=now --all; git gc -q --prune=now'
    git update-ref refs/heads/main "$loose"
    same "$(git log --format=%s; cat .git/lfs/objects/one)" $'loose\nfirst\nlarge'
    is_sound
    sandbox -w --rw .git sh -c "$DESTROY"
    run -128 git log
}

@test "a submodule that has lost its HEAD in one run keeps its objects in the next" {
    make_repository "$OUTSIDE/library"
    make_repository .
    git -c protocol.file.allow=always submodule add -q "$OUTSIDE/library" sub
    write mv .git/modules/sub/{HEAD,away}
    read_only -w --git-write rm -r .git/modules/sub/objects
    mv .git/modules/sub/{away,HEAD}
    same "$(git -C sub log --format=%s)" first
}

@test "a worktree that is added inside works there, in the next run and on the host" {
    make_repository .
    write sh -ec 'git worktree add -q tree; git -C tree commit -q --allow-empty -m second'
    write git -C tree commit -q --allow-empty -m third
    same "$(git -C tree log --format=%s | xargs; git log --format=%s)" $'third second first\nfirst'
    is_sound
}

@test "a pack reaches the repository with an index of its real content" {
    make_repository .
    blob=$(git rev-parse HEAD:file)
    # The pack holds another text, and its index gives that the name of the blob.
    write python3 -c '
import glob, os, subprocess, sys
run = lambda *words, text: subprocess.check_output(["git", *words], input=text).strip()
other = run("hash-object", "-w", "--stdin", text=b"forged\n")
run("-c", "pack.indexVersion=1", "pack-objects", "-q", ".git/objects/forged", text=other + b"\n")
for name in sorted(glob.glob(".git/objects/forged-*"), reverse=True):
    data = open(name, "rb").read()
    if name.endswith("idx"):
        real = bytes.fromhex(sys.argv[1])
        counts = b"".join(int(i >= real[0]).to_bytes(4, "big") for i in range(256))
        data = counts + data[1024:].replace(bytes.fromhex(other.decode()), real)
    open(".git/objects/tmp", "wb").write(data)
    os.rename(".git/objects/tmp", name.replace("forged", "pack/pack"))
print(run("cat-file", "-p", sys.argv[1], text=b"").decode())' "$blob" >"$LOG"
    same "$(<"$LOG")" forged
    same "$(git cat-file -p "$blob")" one
    contains "$(git count-objects -v)" "packs: 1"
    is_sound
}

@test "packs from git gc and git fetch arrive, also with SHA-256" {
    for format in sha1 sha256; do
        make_repository "$OUTSIDE/$format" --object-format="$format"
        cd "$OUTSIDE/$format"
        write sh -ec 'git commit -q --allow-empty -m second; git gc -q; git clone -q . /tmp/clone
            git -C /tmp/clone commit -q --allow-empty -m third
            git -c fetch.unpackLimit=1 pull -q /tmp/clone; git clone -q . clone'
        same "$(git log --format=%s | xargs)" "third second first"
        same "$(git -C clone log --format=%s | xargs)" "third second first"
        is_sound
    done
}

@test "a damaged pack stops the run with 125, and stays out of the repository" {
    make_repository .
    run -125 write sh -c 'git commit -q --allow-empty -m second; cd .git/objects/pack
        echo junk | tee pack-$1.pack >pack-$1.idx' sh "$(git rev-parse HEAD)"
    contains "$output" "cannot add the objects"
    git fsck --strict
    same "$(git log -1 --format=%s; ls .git/objects/pack)" second
    write true
}

@test "each side sees the other's commits while the sandbox runs" {
    make_repository .
    id=$(sandbox -d -w --git-write)
    sbx-exec "$id" git commit -q --allow-empty -m inside
    git commit -q --allow-empty -m outside
    git gc -q
    sbx-exec "$id" git commit -q --allow-empty -m again
    same "$(git log --format=%s | xargs)" "again outside inside first"
    sbx-kill "$id"
    is_sound
}

@test "commits reach the repository unasked, and after a KILL of the runner" {
    make_repository .
    start -w --git-write sh -c 'git commit -q --allow-empty -m second; echo ready; sleep "$1"' sh "$LONG"
    wait_until git cat-file -e HEAD
    kill -KILL "$RUNNER_PID"
    wait_until not compgen -G '.git/sbx/incoming-*'
    is_sound
}

@test "the next run adds the objects that a power failure has left" {
    make_repository .
    mkdir -p .git/sbx/incoming-left
    blob=$(echo new | GIT_OBJECT_DIRECTORY=.git/sbx/incoming-left git hash-object -w --stdin)
    write true
    same "$(git cat-file -p "$blob")" new
    is_sound
}

@test "a rebase that stops at a conflict goes on in the next run" {
    make_repository .
    write sh -ec 'git checkout -qb topic; echo a >file; git commit -qam a
        git checkout -q main; echo b >file; git commit -qam b; git checkout -q topic'
    run -1 write git rebase main
    write sh -ec 'echo both >file; git add file; GIT_EDITOR=true git rebase --continue'
    same "$(git log --format=%s | xargs)" "a b first"
    is_sound
}

@test "a stopped rebase is left with no program for the host to run" {
    make_repository .
    git commit -q --allow-empty -m second
    run -0 write sh -c 'git rebase --exec false --exec "touch planted" HEAD~
        echo ../planted >.git/rebase-merge/strategy'
    contains "$output" "set aside"
    [[ ! -e .git/rebase-merge/strategy ]]
    run git rebase --continue
    [[ ! -e planted ]]
    git rebase --abort
    # The caller's own is left alone.
    run -1 git rebase --exec false --exec "touch own" HEAD~
    prints_nothing -w --git-write true
    git rebase --continue
    [[ -e own ]]
}

@test "a hidden secret is not committed, and a forged index does not show it to the next run" {
    make_repository .
    echo TOKEN=hunter2 >.env
    touch new
    write sh -ec 'git add -A; git commit -qm second'
    same "$(git ls-files | xargs)" "file new"
    run -0 write sh -c 'git update-index --add --cacheinfo "100644,$(git rev-parse HEAD:file),.env"'
    contains "$output" "set aside"
    same "$(sandbox cat .env)" ""
    git reset -q
    run -0 write git add --force .env
    contains "$output" "set aside"
    lacks "$(git ls-files)" .env
}

@test "--git-write gives nothing without a writable folder, nor against a grant of .git" {
    make_repository .
    read_only --git-write git commit --allow-empty -m no
    read_only -w --git-write --ro .git git commit --allow-empty -m no
    [[ ! -e .git/sbx ]]
}
