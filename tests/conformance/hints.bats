# The hint after a failure whose cause is plain, and file watchers.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load stay
load repository

repository() {
    make_repository .
    mkdir sub
    echo a >a
    git add a
    git commit -qm a
}

# hint ARG...: the program fails. Leaves only the hints in $output, without their prefix.
hint() {
    run sandbox "$@"
    ((status > 0 && (status < 124 || status > 127))) || fail "status $status: $output"
    output=$(sed -n 's/^sbx-[a-z]*: hint: //p' <<<"$output")
}

# follow OPTIONS ARG...: the hint for ARG... advises OPTIONS, and with those the run succeeds.
follow() {
    hint "${@:2}"
    same "${output##*; add }" "$1"
    # shellcheck disable=SC2086
    run -0 sandbox $1 "${@:2}"
}

@test "a command that misses the rest of its repository is told of --repo" {
    repository
    touch go.mod
    top=$PWD
    cd sub
    for call in 'git log' 'git log || exit 1' 'git log 2>/dev/null' 'cat ../a' \
        'echo go: go.mod file not found >&2; exit 1'; do
        hint sh -c "$call"
        same "$output" "only the current folder of the repository '$top' was shown; add --repo"
    done
    follow --repo git log
    follow "--repo -w --git-write" git commit --allow-empty -m second
    follow "-w --git-write" --repo git commit --allow-empty -m third
    same "$(git log -2 --format=%s | xargs)" "third second"
    sandbox sh -c 'git log || exit 1' 2>"$LOG" || true
    contains "$(<"$LOG")" "add --repo"
}

@test "other failures in a subfolder get no hint, nor does a server's client" {
    repository
    cd sub
    hint sh -c 'echo "FAIL: a, ../none, go.mod, .." >&2; grep x /dev/null'
    same "$output" ""
    hint --for-client git log
    same "$output" ""
    hint -C /tmp git log
    same "$output" ""
    hint --ro .. git log nonsense
    same "$output" ""
}

@test "git that cannot write is told of --git-write, or of the grant by name" {
    repository
    echo b >a
    hint -w sh -c 'git branch new'
    same "$output" "the repository was read-only; add --git-write"
    hint git stash
    same "$output" "the repository was read-only; add -w --git-write"
    hint -w git diff --exit-code
    same "$output" ""
    hint -w git config a.b c
    contains "$output" "by name; add --rw $PWD/.git"
    run -0 sandbox -w --rw .git git config a.b c
}

@test "the advice for git works in a worktree, also of a bare repository, and in a submodule" {
    make_repository "$OUTSIDE/main"
    git clone -q --bare "$OUTSIDE/main" "$OUTSIDE/bare"
    git -C "$OUTSIDE/bare" worktree add -q "$PWD/tree"
    git -C "$OUTSIDE/main" -c protocol.file.allow=always submodule -q add "$OUTSIDE/bare" module
    for checkout in "$PWD/tree" "$OUTSIDE/main/module"; do
        cd "$checkout"
        follow --git-write -w sh -c 'git branch new'
        git rev-parse --verify new
        # The advice must not turn a copy into the real thing.
        follow --git-write --cow . --discard git commit --allow-empty -m second
        same "$(git log --format=%s)" first
    done
    hint -w --git-write git config a.b c
    contains "$output" "change it outside the sandbox"
}

@test "a command of sbx-exec is told what its sandbox lacks" {
    repository
    stay -w
    run -128 inside git branch new
    same "${lines[-1]}" \
        "sbx-exec: hint: the repository was read-only; add --git-write when you start the sandbox"
    run -1 inside sh -c 'echo failed; exit 1'
    same "$output" failed
    cd sub
    sandbox --detach --name sub --timeout $((300 * SBX_TIME_SCALE))
    run -128 bounded sbx-exec sub git log
    contains "$output" "add --repo when you start the sandbox"
    run -128 bounded sbx-exec -C /tmp sub git log
    lacks "$output" hint
}

@test "a program that is refused a namespace is told of --nested" {
    # A guest's kernel needs no option.
    in_vm || follow --nested unshare --map-root-user true
    # Chromium's words without its setuid helper, and with it, after which it aborts.
    hint sh -c 'echo "[4:4:ERROR] No usable sandbox! If this is a Debian system" >&2; exit 1'
    same "$output" "a new namespace was refused; add --nested"
    hint sh -c 'echo "[4:4:FATAL] The SUID sandbox helper binary was found, but" >&2; kill -ABRT $$'
    same "$output" "a new namespace was refused; add --nested"
}

@test "saving a singly granted file by rename gets a hint, and the advised policy saves it" {
    need git
    echo a | tee file >"$OUTSIDE/file"
    hint --rw file sed -i s/a/b/ file
    contains "$output" "not saved by rename; use --rw $PWD instead"
    hint --rw "$OUTSIDE/file:/tmp/other" sh -c 'echo b >/tmp/new; mv /tmp/new /tmp/other'
    same "$output" "'/tmp/other': a file that is granted singly can be written in place, but not saved by rename"
    : >"$OUTSIDE/file"
    run sandbox --rw "$OUTSIDE/file" --explain-policy p.json git config -f "$OUTSIDE/file" a.b c
    contains "$output" "use --rw $OUTSIDE instead"
    run -0 sandbox --policy p.json git config -f "$OUTSIDE/file" a.b c
    same "$(git config -f "$OUTSIDE/file" a.b)" c
}

@test "a watcher that polls sees the host's changes, and in a guest the common ones are told to" {
    for grant in "" -w; do
        # On older kernels the process tier shows read-only folders through an overlay; see sbx(7).
        [[ $grant ]] || in_vm || in_gvisor || continue
        echo old >file
        rm -f new
        start $grant sh -c 'before=$(stat -c %y file .); ls >/dev/null; test ! -e new || exit
            echo ready "$CHOKIDAR_USEPOLLING"
            until ls | grep -q new && ! stat -c %y file . | grep -qF "$before"; do sleep 0.1; done
            cat file'
        echo changed >file
        touch new
        finish 0
        contains "$output" changed
        if in_vm || in_gvisor; then
            contains "$output" "ready 1"
        else
            lacks "$output" "ready 1"
        fi
    done
    run -0 --separate-stderr sandbox -e CHOKIDAR_USEPOLLING=0 printenv CHOKIDAR_USEPOLLING
    same "$output" 0
}
