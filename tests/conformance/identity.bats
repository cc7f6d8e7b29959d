# Files keep their identity: git reads none again that has not changed, and misses no change.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load runner

# Enough files for the index to be worth adapting. They are older than it, so git trusts it.
big_checkout() {
    need git
    git init -q
    seq 600 | split -l 1 -a 3 - file-
    touch -d '1 hour ago' file-*
    git add .
    git -c user.name=A -c user.email=a@example.org commit -qm first
}

# Unlike git status, this lists each file whose cached status differs, and reads none.
STALE=(sh -c 'git diff-files --name-only | wc -l')

@test "git finds the status that it cached outside, whoever the program is" {
    big_checkout
    before=$(cksum <.git/index)
    for options in "" -w "--cow ." --root "--root --cow ."; do
        # shellcheck disable=SC2086
        same "$options: $(reported $options "${STALE[@]}")" "$options: 0"
        same "$(report '[(.changes // [] | length), .kept]')" "[0,false]"
    done
    same "$(cksum <.git/index)" "$before"
    sandbox git fsck --no-progress
}

@test "git notices a change that keeps the size and the time" {
    big_checkout
    change='echo 9 >new; touch -r file-aaa new; mv new file-aaa; git status --short'
    same "$(sandbox --cow . --discard sh -c "$change")" " M file-aaa"
    same "$(sandbox -w sh -c "$change")" " M file-aaa"
    same "$(sandbox git status --short)" " M file-aaa"
}

@test "what the host stages shows in a sandbox that runs, and in the next" {
    big_checkout
    start -w --name job sh -c 'git status --short; echo ready; sleep "$0"' "$LONG"
    git rm -q file-aaa
    same "$(sbx-exec job git status --short)" "D  file-aaa"
    same "$(sandbox git status --short)" "D  file-aaa"
}

@test "a commit under --cow applies, with a hidden file and after the host has refreshed its index" {
    big_checkout
    echo TOKEN=1 >.env
    sandbox --cow . sh -c 'echo more >>file-aaa; git add -A; git -c user.name=A -c user.email=a@a commit -qm second'
    touch file-aab
    git status >/dev/null
    sbx-diff --apply
    same "$(git status --short) $(git show --format=%s --name-only | xargs)" "?? .env second file-aaa"
}
