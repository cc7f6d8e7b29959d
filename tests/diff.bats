#!/usr/bin/env bats
# sbx-diff and the archive. How changes come out of each tier is in conformance/cow.bats.
# shellcheck disable=SC2016,SC2030,SC2031,SC2153,SC2154

load conformance/runner

OUT=../out.tar

# change SCRIPT: saves what the bash SCRIPT does to the current folder.
change() {
    sandbox --cow . --changes "$OUT" bash -ec "$1"
}

tree() {
    "$TOOLS/tree.sh" "$@"
}

forge() {
    "$TOOLS/forge.py" "$1" >"$OUT"
}

# unapplied TEXT [ARG]...: --apply fails, says TEXT and changes nothing.
unapplied() {
    local before
    before=$(tree && tree "$OUTSIDE")
    run -1 sbx-diff --apply "$OUT" "${@:2}"
    contains "$output" "$1"
    same "$(tree && tree "$OUTSIDE")" "$before"
}

# A little of everything, and the same again in ../expected, where $MIXED has run.
lay_out_mixed() {
    mkdir -p src gone/deep was-folder
    seq 100 >src/long
    printf 'a\0b' | tee binary gone/binary >/dev/null
    printf 'no end' >unended
    echo text | tee 'a b' mode emptied was-file to-link was-folder/x gone/deep/x >/dev/null
    touch filled gone/empty
    ln -s one link
    ln -s one to-file
    MIXED='sed -i "10d; 90s/.*/diff -aur a\/0 b\/0/" src/long; echo more >>"a b"; chmod +x mode
        rm -r gone was-folder was-file to-link to-file; mkdir was-file; echo x >was-file/x
        echo x >was-folder; ln -s mode to-link; echo x >to-file; ln -sfn two link; : >emptied
        echo x >filled; touch empty; printf " yet" >>unended; seq 999 | gzip -n >>binary
        printf "\0" >new-binary; printf "a\r\n" >crlf; mkdir .wh.d
        for name in "q\"\\" "$(printf "n\nl\t\377")" é "-x " 100% .wh.x .wh.d/f .wh..wh..opq; do
            echo odd >"./$name"
        done'
    cp -a . ../expected
    (cd ../expected && bash -ec "$MIXED")
}

@test "the list has A, M and D in order, and leaves out what is the same again" {
    mkdir -p d/e kept
    echo old | tee a b c d/e/f kept/g >/dev/null
    change 'echo new >a; touch b kept/g; rm c; echo old >c; rm -r d; mkdir d.e; ln -s a d.e/l'
    run -0 sbx-diff "$OUT"
    same "$output" $'M a\nD d/\nD d/e/\nD d/e/f\nA d.e/\nA d.e/l'
}

@test "the list escapes names, and --json loses nothing" {
    need jq
    change 'echo x >"$(printf "a\033[2J\n\377%%")"'
    same "$(sbx-diff "$OUT")" 'A a\x1b[2J\n\xff%'
    sbx-diff "$OUT" --json >"$REPORT"
    report_has ".version == 1 and .folder == \"$PWD\" and .omitted == 0"
    report_has '.changes[0] | .op == "added" and .encoded_path == "a\u001b[2J\n%FF%25"'
    same "$(report '.changes[0].new.sha256')  -" "$(echo x | sha256sum)"
}

@test "the report's list is capped, and the archive is not" {
    reported --cow . --changes "$OUT" sh -c 'seq 1001 | xargs touch'
    report_has '(.changes | length) == 1000 and .truncated'
    same "$(sbx-diff "$OUT" | wc -l)" 1001
}

@test "no changes give an archive that every mode takes in silence" {
    change true
    for mode in -- -u --apply; do
        run -0 sbx-diff "$mode" "$OUT"
        same "$output" ''
    done
}

@test "GNU tar reads the archive as an OCI layer" {
    mkdir -p d/e
    touch d/e/f
    change 'rm -r d/e; echo new >a; ln a b; touch .wh.c'
    run -0 tar -tf "$OUT"
    same "$output" $'.wh..wh.sbx-changes.json\n.wh..wh.sbx-0\na\nb\nd/.wh.e'
    tar -C "$OUTSIDE" -xf "$OUT" a b
    same "$(<"$OUTSIDE/b")" new
}

@test "an archive may be compressed, or come from a pipe" {
    need zstd
    change 'echo new >a'
    for filter in cat gzip zstd; do
        same "$("$filter" <"$OUT" | sbx-diff -)" 'A a'
    done
    gzip <"$OUT" | sbx-diff --apply -
    same "$(<a)" new
}

@test "an archive can go to a pipe, and a failure to write it fails the run" {
    same "$(sandbox --cow . --changes /dev/stdout touch a | sbx-diff -)" 'A a'
    run -125 sandbox --cow . --changes /dev/full touch a
    contains "$output" 'No space left on device'
}

@test "operands select files and whole folders, and must match" {
    change 'mkdir -p a/b; touch a/b/c a/d ab z'
    same "$(sbx-diff "$OUT" z ./a/b/)" $'A a/b/\nA a/b/c\nA z'
    same "$(sbx-diff "$OUT" "$PWD/ab")" 'A ab'
    same "$(sbx-diff "$OUT" .)" "$(sbx-diff "$OUT")"
    run -1 --separate-stderr sbx-diff "$OUT" y z
    same "$output" 'A z'
    for operand in y '' /etc ../work/z; do
        unapplied "'$operand' matches no change" z "$operand"
    done
    sbx-diff --apply "$OUT" a/b/c
    same "$(find . | sort | xargs)" '. ./a ./a/b ./a/b/c'
}

@test "misuse is refused" {
    for options in '-u --apply' '--json --stat' --force '--last --sandbox x' '--apply --all'; do
        # shellcheck disable=SC2086
        run -1 sbx-diff $options "$OUT"
        contains "$output" "(see 'sbx-diff --help')"
    done
    run -1 sbx-diff absent
    contains "$output" "cannot open 'absent'"
}

@test "git applies the patch, and gets the tree that the sandbox left" {
    need git
    lay_out_mixed
    change "$MIXED"
    TMPDIR=$OUTSIDE sbx-diff -u "$OUT" >../patch
    same "$(ls -A "$OUTSIDE")" ''
    git apply --whitespace=nowarn ../patch
    same "$(tree)" "$(tree ../expected)"
}

@test "a patch of more files than one run of diff takes is whole" {
    need git
    for i in {1..600}; do echo "$i" >"$i"; done
    change 'for i in *; do echo "more $i" >>"$i"; done'
    sbx-diff -u "$OUT" | git apply
    same "$(cat {1..600})" "$(seq 600 | sed 's/.*/&\nmore &/')"
}

@test "a terminal gets colour, and nothing of the content's own" {
    echo old >a
    change 'printf "\tx\033[2Jy\r\n" >a; printf "\0" >b'
    run -0 env -u NO_COLOR "$TOOLS/terminal.py" sbx-diff -u "$OUT" </dev/null
    contains "$output" $'\e[31m-old\e[m\n\e[32m+\tx\\x1b[2Jy\\r\e[m'
    contains "$output" 'Binary files /dev/null and b/b differ'
    NO_COLOR=1 run -0 "$TOOLS/terminal.py" sbx-diff -u "$OUT" </dev/null
    lacks "$output" $'\e'
    contains "$(sbx-diff -u "$OUT")" $'\n+\tx\e[2Jy\r\n'
}

@test "a terminal is told when the changes are to another folder" {
    change 'touch a'
    run -0 "$TOOLS/terminal.py" env -C .. sbx-diff out.tar </dev/null
    contains "$output" "the changes are to '$PWD'"
    run -0 "$TOOLS/terminal.py" sbx-diff "$OUT" </dev/null
    lacks "$output" 'the changes are to'
}

@test "the patch leaves out .git unless it is named, and warns of the host's changes" {
    mkdir .git
    echo old | tee a b >/dev/null
    change 'echo new | tee a b .git/x'
    run -0 sbx-diff -u "$OUT"
    contains "$output" 'left out 1 change in .git'
    lacks "$output" .git/x
    contains "$(sbx-diff -u "$OUT" .git)" '+++ b/.git/x'
    echo mine >a
    echo new >b
    run -1 sbx-diff -u "$OUT"
    contains "$output" "'a' has changed on the host"
    contains "$output" $'-mine\n+new'
    contains "$output" "'b': the host has this change already"
    PATH=$SBX_BUILD run -1 sbx-diff -u "$OUT"
    contains "$output" 'cannot run diff'
}

@test "--apply gives the tree that the sandbox left, here or with -C, and twice" {
    lay_out_mixed
    change "$MIXED"
    cp -a . ../copy
    before=$(tree)
    sbx-diff --apply -C ../copy "$OUT"
    same "$(tree ../copy)" "$(tree ../expected)"
    same "$(tree)" "$before"
    for _ in 1 2; do
        run -0 env -C / sbx-diff --apply "$PWD/$OUT"
        same "$output" ''
        same "$(tree)" "$(tree ../expected)"
    done
}

@test "a file is replaced, not written to, so its other names keep the old one" {
    echo old | tee a mode >/dev/null
    ln a mode "$OUTSIDE"
    before=$(tree "$OUTSIDE")
    change 'echo new >a; chmod 600 mode'
    sbx-diff --apply "$OUT"
    same "$(<a) $(stat -c %a mode)" 'new 600'
    same "$(tree "$OUTSIDE")" "$before"
}

@test "each change by the host is a conflict, until --force" {
    mkdir folder
    echo old | tee edited chmodded deleted doomed >/dev/null
    change 'echo new | tee edited chmodded deleted made folder/new innocent; rm doomed'
    echo own | tee edited made doomed >/dev/null
    chmod +x chmodded
    rm -r deleted folder
    unapplied 'nothing was changed'
    for path in edited chmodded deleted made doomed folder/new; do
        contains "$output" "'$path' "
    done
    lacks "$output" innocent
    sbx-diff --apply --force "$OUT"
    same "$(cat edited chmodded deleted made folder/new innocent | uniq)" new
    [[ ! -e doomed ]]
}

@test "what the host added to a deleted folder survives even --force" {
    mkdir -p gone/deep replaced
    touch gone/{a,deep/b}
    change 'rm -r gone replaced; touch replaced'
    touch gone/deep/mine replaced/mine
    unapplied "'gone/deep/mine' is new on the host" gone
    unapplied "cannot replace the folder 'replaced'" --force
    rm replaced/mine
    sbx-diff --apply --force "$OUT"
    same "$(find . -type f | sort | xargs)" './gone/deep/mine ./replaced'
}

@test "a change by the host during the run is a conflict" {
    echo old >a
    start --cow . --changes "$OUT" --ro "$OUTSIDE" \
        sh -c 'echo new >>a; echo ready; until test -e "$0/go"; do sleep 0.05; done' "$OUTSIDE"
    # File times may lag the clock by a tick.
    sleep 0.02
    echo mine >a
    touch "$OUTSIDE/go"
    finish 0
    unapplied "'a' changed on the host while the sandbox ran"
    sbx-diff --apply --force "$OUT"
    same "$(<a)" $'old\nnew'
}

# meanwhile SCRIPT HOST_SCRIPT: like `change`, and the host does its part before the run ends.
meanwhile() {
    start --cow . --changes "$OUT" sh -c "$1"'; echo ready; sleep "$0"' "$LONG"
    sleep 0.02 # for a coarse clock
    sh -ec "$2"
    kill "$RUNNER_PID"
    finish 143
}

@test "a folder that the host moves in or closes during the run is a conflict" {
    mkdir build d ../notes
    echo precious >../notes/thesis
    meanwhile 'rm -r build; touch d/new' 'mv ../notes build; chmod 700 d'
    unapplied "'build/notes/thesis' changed on the host"
    unapplied "'d' changed on the host"
}

@test "the host's work on other files of a folder is none" {
    mkdir d
    echo old | tee d/a d/b >/dev/null
    meanwhile 'echo ours >d/a' 'sed -i s/old/theirs/ d/b; touch c'
    sbx-diff --apply "$OUT"
    same "$(cat d/a d/b)" $'ours\ntheirs'
}

@test "the archive and the report are no changes, and a failed save spares the last archive" {
    OUT=out.tar
    touch a r.json
    change true
    sandbox --cow . --changes out.tar --report r.json rm a out.tar r.json
    same "$(sbx-diff out.tar)" 'D a'
    run -125 prlimit --fsize=1000 sbx-run --cow . --changes out.tar touch b
    contains "$output" "cannot save the changes"
    same "$(sbx-diff out.tar)" 'D a'
}

@test "a run that is killed while a folder is renamed leaves no half of it" {
    mkdir -p big/{1..4}
    for folder in big/*; do (cd "$folder" && seq 1500 | xargs touch); done
    start --cow . sh -c 'touch a; echo ready; mv big new; sleep "$0"' "$LONG"
    upper=$(echo "$SBX_STORE_DIR"/kept/*/layers/0/upper)
    # With no pause, to catch it in the act. If it is missed, the result is the same.
    until compgen -G "$upper/.sbx-*-folder/3" >/dev/null || [[ -e $upper/new ]]; do
        kill -0 "$RUNNER_PID"
    done
    kill -KILL "$RUNNER_PID"
    finish 137
    sbx-diff --apply
    same "$(find . -type f | cut -d / -f 2 | sed s/new/big/ | sort | uniq -c | xargs)" "1 a 6000 big"
}

@test "a folder that is locked, or half listed, waits for that and then refuses to move" {
    mkdir d
    (cd d && seq -f %060g 2000 | xargs touch)
    run -0 change 'flock d sh -c "! mv d e"; flock d sleep 0.2 &
        until ! flock -n d true; do :; done; mv d e; test -e e/*2000'
    contains "$output" busy
    run -0 change '/usr/bin/python3 -c "if True:
        import os
        entries = os.scandir(b\"d\"); next(entries)
        if os.system(\"mv d e\"): print(1 + len(list(entries)))"'
    contains "$output" $'busy\n2000'
}

@test "a rename disturbs no process that waits, sleeps, spins or is stopped in the folder" {
    mkdir -p d/sub
    touch d/sub/x
    run -0 change 'mkfifo /tmp/go; cd d/sub
        { read -r </tmp/go; ls; } & { sleep 0.3; ls; } & { until test -e /tmp/on; do :; done; ls; } &
        { kill -STOP $BASHPID; ls; } & until grep -q "(stopped)" /proc/$!/status; do :; done
        mv ../../d ../../e; until grep -q "(stopped)" /proc/$!/status; do :; done
        kill -CONT $!; touch /tmp/on; echo >/tmp/go; while wait -n; do :; done; wait'
    same "$output" $'x\nx\nx\nx'
}

@test "a file that the host deletes while the command changes it is a conflict" {
    mkdir folder
    echo old | tee appended replaced remade >/dev/null
    meanwhile 'echo new >>appended; sed -i s/old/new/ replaced; rm remade; touch remade folder/new own' \
        'rm -r appended replaced remade folder'
    for path in appended replaced remade folder; do
        unapplied "'$path' was deleted on the host"
    done
    sbx-diff --apply "$OUT" own
    sbx-diff --apply --force "$OUT"
    same "$(<replaced)" new
}

@test "times keep their order, and FIFOs and extended attributes come through" {
    touch tagged
    /usr/bin/python3 -c 'import os; os.setxattr("tagged", "user.host", b"1")' || skip 'no xattrs here'
    change 'touch -d 2001-01-01 old; touch z; sleep 0.02; touch a; mkfifo -m 640 fifo
        /usr/bin/python3 -c "import os; os.setxattr(\"tagged\", \"user.new\", b\"\0\")"'
    sleep 0.02
    touch built
    sleep 0.02
    sbx-diff --apply "$OUT"
    [[ a -nt z && z -nt built ]]
    same "$(date -r old +%F) $(stat -c %A fifo)" '2001-01-01 prw-r-----'
    same "$(/usr/bin/python3 -c 'import os; print(sorted(os.listxattr("tagged")))')" "['user.host', 'user.new']"
}

@test "a rename that fails disturbs nothing, and one through /proc/self works" {
    mkdir -p src full/x
    touch src/a
    change 'cd src; ! mv ../src /nowhere/x; ! mv -T ../src ../full; cat a; cd ..
        exec 5<.; perl -e "rename q(/proc/self/fd/5/src), q(new) or die"'
    contains "$(sbx-diff "$OUT")" 'A new/a'
}

@test "a link that the host has put in the way is never followed" {
    mkdir d
    echo old | tee d/a d/b c "$OUTSIDE"/{a,b,c} >/dev/null
    change 'echo new | tee d/a d/new c; rm d/b'
    rm -r c d
    ln -s "$OUTSIDE" d
    ln -s "$OUTSIDE/c" c
    unapplied "'d/new' lies beneath a link" --force
    sbx-diff --apply --force "$OUT" c d/b
    same "$(cat c "$OUTSIDE"/*)" $'new\nold\nold\nold'
}

@test "a folder that has moved behind a link must be named" {
    change 'touch a'
    cd ..
    mv work moved
    run -1 sbx-diff --apply out.tar
    contains "$output" 'name the folder with -C'
    ln -s moved work
    run -1 sbx-diff --apply out.tar
    contains "$output" 'behind a link'
    sbx-diff --apply -C work out.tar
    [[ -e moved/a ]]
}

@test "a full disk leaves the tree as it was" {
    need_mounts
    head -c 5M /dev/urandom >big
    echo old >a
    change 'echo new >a; mv big moved; mkdir d; echo x >d/new'
    export OUT TOOLS
    run -0 with_mounts "mount -t tmpfs -o size=12m none '$OUTSIDE'" sh -ec 'cp a big "$0"
        head -c 4M /dev/zero >"$0/ballast"; before=$("$TOOLS/tree.sh" "$0")
        sbx-diff --apply -C "$0" "$OUT" || test "$("$TOOLS/tree.sh" "$0")" = "$before"
        rm "$0/ballast"; sbx-diff --apply -C "$0" "$OUT"; cmp big "$0/moved"; ls -A "$0"' "$OUTSIDE"
    contains "${lines[0]}" "'moved': No space left on device; nothing was changed"
    same "${lines[*]:1}" 'a d moved'
}

@test "all is synced before anything is renamed, and a rename that fails undoes the others" {
    need strace
    mkdir gone
    echo old | tee a b gone/x >/dev/null
    change 'echo new | tee a b c; rm -r gone'
    before=$(tree)
    for when in 1 2 3 4; do
        run -1 strace -o ../calls -e inject=renameat2:error=ENOSPC:when=$when sbx-diff --apply "$OUT"
        contains "$output" 'nothing was changed'
        same "$(tree)" "$before"
    done
    strace -o ../calls -e trace=sendfile,syncfs,renameat2,unlinkat -z sbx-diff --apply "$OUT"
    same "$(grep -v '^[+-]' ../calls | cut -d '(' -f 1 | uniq | xargs)" 'sendfile syncfs renameat2 unlinkat syncfs'
}

@test "an interrupt while the files are written leaves nothing" {
    need strace
    change 'echo new | tee a b c'
    run -143 strace -o /dev/null -e inject=sendfile:signal=TERM:when=2 sbx-diff --apply "$OUT"
    same "$(ls -A)" ''
}

@test "after a kill at any step a second run finishes, and leaves nothing behind" {
    need strace
    mkdir -p was-folder gone
    echo old | tee a was-file was-folder/x gone/x >/dev/null
    steps='echo new >a; rm -r was-* gone; mkdir was-file; touch was-folder was-file/x
        chmod 555 was-file; ln -s a link'
    change "$steps"
    cp -a . ../expected
    (cd ../expected && sh -ec "$steps")
    for step in unlinkat:{1..8} renameat2:{1..5} syncfs:{1,2} sendfile:1; do
        copy=$(mktemp -d "$OUTSIDE/XXXXXX")
        cp -a . "$copy"
        run -137 strace -o /dev/null -e "inject=?${step%:*}:signal=KILL:when=${step#*:}" \
            sbx-diff --apply -C "$copy" "$OUT"
        sbx-diff --apply -C "$copy" "$OUT"
        same "$(tree "$copy")" "$(tree ../expected)"
    done
}

@test "one --apply at a time works in a folder" {
    change 'touch a'
    run -1 flock . sbx-diff --apply "$OUT"
    contains "$output" 'is locked'
    [[ ! -e a ]]
    sbx-diff --apply "$OUT"
    [[ -e a ]]
}

@test "read-only folders and unreadable files come through" {
    mkdir locked gone
    touch gone/a
    chmod 555 locked gone
    change 'chmod u+w *; rm -r gone; mkdir new; echo x | tee locked/a new/a shut
        chmod 0 shut; chmod 555 locked new'
    sbx-diff --apply "$OUT"
    sbx-diff --apply "$OUT"
    same "$(stat -c '%n %a' -- * ./*/a | xargs)" \
        'locked 555 new 555 shut 0 ./locked/a 644 ./new/a 644'
}

@test "root gives a new file to its folder's owner, and a replaced one to its own" {
    need_root
    mkdir d
    touch d/old
    change 'mkdir d/e; echo x | tee d/old d/e/new; ln -s old d/link'
    chown 1001:1002 d
    chown 1003:1004 d/old
    sbx-diff --apply "$OUT"
    same "$(stat -c %u:%g d/{e,e/new,link,old} | xargs)" '1001:1002 1001:1002 1001:1002 1003:1004'
}

@test "what the host would run is held back, until it is named" {
    hazards=(.git/hooks/pre-commit .git/config .git/modules/m/config sub/.GIT/Hooks/x mod/.git
        bare/config bare/HEAD .envrc sub/.envrc .vscode/tasks.json .bashrc .cache/sbx/x)
    harmless=(.git/hooks/x.sample .git/refs/heads/config bare/objects/x src/config src/hooks/x
        .vscode/extensions.json .envrc.example)
    change "for path in ${hazards[*]} ${harmless[*]}"'; do
        mkdir -p "$(dirname "$path")"; touch "$path"; done'
    run -0 sbx-diff --apply --force "$OUT" . .git sub
    contains "$output" 'by naming it'
    ls "${harmless[@]}"
    for path in "${hazards[@]}"; do
        [[ ! -e $path ]]
        contains "$output" "  $path"$'\n'
    done
    sbx-diff --apply "$OUT" .git/hooks "${hazards[@]:1}"
    ls "${hazards[@]}"
}

@test "a link or a rename that would supply such a file is held back too" {
    mkdir -p .git/hooks sub/.git
    touch .git/hooks/mine sub/.git/HEAD
    change 'mkdir x; touch x/{tasks.json,pre-commit}; ln -s x .vscode
        rm -r .git/hooks; ln -s ../x .git/hooks; mv sub/.git sub/y; ln -s y sub/.git'
    sbx-diff --apply "$OUT"
    same "$(find . -type l)" ''
    ls .git/hooks/mine sub/.git/HEAD x/pre-commit
    sbx-diff --apply "$OUT" .vscode .git/hooks sub/.git
    same "$(find . -type l | wc -l)" 3
}

@test "hooks that the host keeps elsewhere are held back, and so are sbx's folders" {
    mkdir -p .git/hooks
    printf '[core]\n\thooksPath = tools/git\n' >.git/config
    ln -s ../../check .git/hooks/pre-push
    ln -s environment .envrc
    ln -s script environment
    hazards=(tools/git/pre-commit check environment script store/x records/x)
    change "mkdir -p tools/git store records; rm environment; touch tools/other ${hazards[*]}"
    export SBX_CACHE_DIR=$PWD/store SBX_STATE_DIR=$PWD/records
    sbx-diff --apply "$OUT"
    same "$(find . -type f ! -path './.git/*')" ./tools/other
    sbx-diff --apply "$OUT" "${hazards[@]}"
    ls "${hazards[@]}"
}

@test "hard links are stored once, and come out as links" {
    change 'head -c 1M /dev/zero >.envrc; for i in {1..50}; do ln .envrc "$i"; done'
    (($(stat -c %s "$OUT") < 2 << 20))
    sbx-diff --apply "$OUT"
    same "$(stat -c '%h %s' {1..50} | uniq)" '50 1048576'
}

@test "what is too deep or too long is said, and no status is 0" {
    run -125 reported --cow . --changes "$OUT" bash -ec 'touch a z; long=$(printf "l%.0s" {1..255})
        mkdir -p "$(printf "d/%.0s" {1..600})"; for i in {1..20}; do mkdir $long; cd $long; done'
    contains "$output" 'they leave out'
    report_has '.truncated and .kept'
    run -1 sbx-diff "$OUT"
    run -1 sbx-diff --apply "$OUT"
    contains "$output" 'too deep'
    contains "$output" 'too long'
    ls a z d/d/d
}

@test "nothing is deleted or replaced whose successor may be left out" {
    echo precious | tee moved replaced >/dev/null
    run -125 change 'deep=$(printf "d/%.0s" {1..300}); mkdir -p $deep; mv moved replaced $deep
        echo new >replaced'
    unapplied "'moved' may have been moved into what is left out" --force
    unapplied "'replaced' may have been moved" .
    run -1 sbx-diff --apply "$OUT" replaced
    same "$(cat moved replaced)" $'precious\nnew'
}

@test "holes cost nothing, and GNU tar reads them" {
    change 'truncate -s 1T huge; printf x | dd of="$(printf "\377é")" bs=1 seek=1G status=none
        ln huge same; echo y >mixed; truncate -s 1M mixed'
    (($(stat -c %s "$OUT") < 1 << 20))
    for _ in 1 2; do sbx-diff --apply "$OUT"; done
    same "$(stat -c '%s %b %h' huge) $(tail -c 1 $'\377é')" "$((1 << 40)) 0 2 x"
    tar -C "$OUTSIDE" -xf "$OUT" mixed 2>/dev/null
    cmp mixed "$OUTSIDE/mixed"
}

@test "an archive that is empty, foreign, cut short or tampered with is refused" {
    change 'seq 1000 >a; echo content >b'
    mv "$OUT" ../good
    : >"$OUT"
    unapplied 'not an archive from --changes'
    tar -cf "$OUT" -C .. good
    unapplied 'not an archive from --changes'
    size=$(stat -c %s ../good)
    for length in 600 2000 $((size - 2048)) $((size - 1900)) $((size - 1530)); do
        head -c "$length" ../good >"$OUT"
        unapplied truncated
    done
    sed 's/content$/CONTENT/' ../good >"$OUT"
    unapplied "the content of 'b' does not match its hash"
    run -1 --separate-stderr sbx-diff "$OUT"
    same "$output" ''
    sbx-diff --apply ../good
    same "$(<b)" content
}

@test "a forged archive is refused" {
    echo old >"$OUTSIDE/victim"
    while IFS='|' read -r script text; do
        forge "$script"
        unapplied "$text" --force
    done <<END
head["version"] = 3|version 3, which needs a newer sbx
head["folder"] += "/../outside"|"folder" is missing or not valid
file("a"); head["changes"] = 2|does not have the lines
file("../outside/a")|not a plain path
file("$OUTSIDE/a")|not a plain path
file("a/./b")|not a plain path
file("%2E%2E/outside/a")|not a plain path
file("a%00")|"path" is missing or not valid
remove("../outside/victim", b"old\\n")|not a plain path
link("a", "$OUTSIDE"); file("a/b")|beneath something that is no folder
file("a"); file("a")|listed twice
file("b"); file("a")|out of order
file("a" * 200000)|too long
file("a"); lines[0]["op"] = "deleted"|"op" is missing or not valid
file("a"); lines[0]["hard_link"] = 0|"hard_link" is missing or not valid
file("a"); lines[0]["new"]["type"] = "special"|"type" is missing or not valid
file("a"); lines[0]["new"]["mtime"] = "1"|"mtime" is missing or not valid
file("a"); lines[0]["new"]["xattrs"] = b"trusted.x".hex() + "=\\n"|"xattrs" is missing or not valid
file("a"); lines[0]["new"]["sparse_sha256"] = lines[0]["new"].pop("sha256")|does not match its hash
file("a"); lines.clear()|'a' is not in the manifest
file("a"); entries[0][0].name = "b"|disagrees with the manifest
file("a"); entries[0][0].mode = 0o755|disagrees with the manifest
file("a", b""); entries[0][0].type = tarfile.CHRTYPE|disagrees with the manifest
file("a", b""); entries[0] = entry("a", type=tarfile.LNKTYPE, linkname="../outside/victim")|disagrees
file("a"); displace(1 << 24)|disagrees with the manifest
link("a", "b"); entries[0][0].linkname = "c"|disagrees with the manifest
END
    forge 'file("a", mode=0o6755); link("b", "a"); lines[0]["later"] = 1'
    sbx-diff --apply "$OUT"
    same "$(stat -c %a a) $(<b)" '755 new'
}

@test "a file that was moved to one that is held back stays where it was" {
    mkdir -p app/.vscode app/.git
    echo mine | tee app/{.envrc,.git/config} >/dev/null
    echo other | tee app/{plain,.vscode/tasks.json} notes config >/dev/null
    echo precious >notes
    change 'mv app app2; echo edited >>app2/.vscode/tasks.json; mv notes .bashrc; rm config'
    run -0 sbx-diff --apply "$OUT"
    contains "$output" $'may have been moved to those:\nsbx-diff:   app/.envrc'
    same "$(find . -type f | sort | xargs)" \
        './app/.envrc ./app/.git/config ./app/.vscode/tasks.json ./app2/plain ./notes'
    sbx-diff --apply "$OUT" . .bashrc app2/{.envrc,.git/config,.vscode/tasks.json}
    same "$(echo .[a-z]* ./*) $(<app2/.envrc)" '.bashrc ./app2 mine'
}

@test "a file that the host has moved into the sandbox's way is a conflict, whatever its times" {
    mkdir -p d swapped ../notes ../other
    echo old | tee swapped/f >/dev/null
    echo precious | tee ../notes/{thesis,draft} ../other/f >/dev/null
    meanwhile 'rm -r d; echo new >swapped/f' \
        'mv ../notes d; rm d/notes/draft; mv swapped ../gone; mv ../other swapped; touch swapped/x'
    unapplied "'d/notes/thesis' changed on the host"
    unapplied "'swapped/f' changed on the host"
}

@test "another owner's folder keeps its attributes" {
    need_root
    mkdir d
    /usr/bin/python3 -c 'import os; os.setxattr("d", "user.a", b"1")' || skip 'no xattrs here'
    chown 77:77 d
    change '/usr/bin/python3 -c "import os; os.getxattr(\"d\", \"user.a\")"'
    same "$(sbx-diff "$OUT")" ''
}

@test "an archive is parsed in a jail" {
    change 'echo new >file'
    mkfifo ../pipe
    sbx-diff ../pipe >"$LOG" 3>&- &
    exec 4>../pipe
    wait_until has_jailed_child $!
    cat "$OUT" >&4
    exec 4>&-
    wait $!
    same "$(cat "$LOG")" "A file"
}

@test "diff and git run on the new contents in a sandbox" {
    need git
    git init -q .
    change 'echo new >file; git add file; git -c user.name=T -c user.email=t@x commit -qm subject'
    for program in diff git; do
        script "$OUTSIDE/bin/$program" "case \$* in *check-ignore*) ;; *) touch '$OUTSIDE/ran' 2>&- ;; esac
            exec $(command -v "$program") \"\$@\""
    done
    contains "$(PATH=$OUTSIDE/bin:$PATH sbx-diff -u "$OUT")" +new
    contains "$(PATH=$OUTSIDE/bin:$PATH sbx-diff "$OUT" 2>&1)" subject
    [[ ! -e $OUTSIDE/ran ]]
    "$OUTSIDE/bin/diff" "$OUT" "$OUT"
    [[ -e $OUTSIDE/ran ]]
}

@test "an archive that expands too far is refused before it is unpacked" {
    change 'yes | head -c 3M >large'
    gzip "$OUT"
    run -1 sbx-diff --apply --max-size 2M "$OUT.gz"
    contains "$output" "it expands to more than 2.0M; if that is right, give a larger --max-size"
    sbx-diff --apply --max-size 4M "$OUT.gz"
    same "$(wc -c <large)" $((3 << 20))
}

@test "the settings of agents are held back, but not what packages carry" {
    change 'mkdir -p .codex node_modules/p/.vscode
        touch .sbx.json .codex/config.toml a.code-workspace node_modules/p/{.envrc,.vscode/tasks.json}'
    run -0 sbx-diff --apply "$OUT"
    same "$(find . -type f | sort | xargs)" "./node_modules/p/.envrc ./node_modules/p/.vscode/tasks.json"
    contains "$output" .sbx.json
}
