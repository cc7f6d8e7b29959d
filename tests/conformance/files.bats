# Grants: --ro, --rw, --tmpfs, --hide and the current folder.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load runner

@test "--ro shows a folder or a file, and --rw lets it be changed" {
    echo old >"$OUTSIDE/file"
    for path in "$OUTSIDE" "$OUTSIDE/file"; do
        same "$(sandbox --ro "$path" cat "$OUTSIDE/file")" "$(<"$OUTSIDE/file")"
        read_only --ro "$path" sh -c 'echo refused >>"$0"' "$OUTSIDE/file"
        sandbox --rw "$path" sh -c 'echo new >>"$0"' "$OUTSIDE/file"
    done
    same "$(<"$OUTSIDE/file")" $'old\nnew\nnew'
}

@test "granting a file shows nothing beside it" {
    touch "$OUTSIDE"/{a,b}
    run -0 sandbox --ro "$OUTSIDE/a" ls "$OUTSIDE"
    same "$output" a
}

@test "-w makes the current folder writable, and what is written is the caller's" {
    sandbox -w sh -ec 'mkdir d; echo text >d/a; ln d/a b; mv b d/b; ln -s d/b c; chmod 640 d/a'
    same "$(<c)" text
    same "$(stat -c %u:%g d d/a c | sort -u)" "$(id -u):$(id -g)"
    same "$(stat -c %a d/a)" 640
}

@test "the caller's private files can be used, and are the program's own" {
    mkdir -m 700 private
    (umask 077 && echo text >private/file)
    run -0 sandbox -w sh -ec 'cat private/file; test -O private/file; touch private/new'
    same "$output" text
}

@test "PATH:DEST shows a path elsewhere, and only there" {
    echo text >"$OUTSIDE/file"
    run -0 sandbox --ro "$OUTSIDE:/data/in" --rw ../outside:/out --ro "$OUTSIDE/file:/etc/extra" \
        sh -ec 'cat /data/in/file /etc/extra; touch /out/new; test ! -e "$0"' "$OUTSIDE/file"
    same "$output" $'text\ntext'
    [[ -e $OUTSIDE/new ]]
}

@test "a backslash makes a colon part of a path" {
    mkdir "$OUTSIDE/a:b"
    echo text >"$OUTSIDE/a:b/file"
    run -0 sandbox --ro "$OUTSIDE/a\:b" --ro "$OUTSIDE/a\:b:/c\:d" cat "$OUTSIDE/a:b/file" /c:d/file
    same "$output" $'text\ntext'
}

@test "a grant through a link is found under both names" {
    mkdir "$OUTSIDE/real"
    echo text >"$OUTSIDE/real/file"
    ln -s real "$OUTSIDE/link"
    run -0 sandbox --ro "$OUTSIDE/link" cat "$OUTSIDE"/{link,real}/file
    same "$output" $'text\ntext'
}

@test "a missing path is an error that names it" {
    ln -s nowhere dangling
    for option in --ro --rw --hide --rootfs --env-file --chdir; do
        refused no-such-path "$option" no-such-path
    done
    refused dangling --ro dangling
    same "$(ls -A)" dangling
}

@test "the deepest destination wins, in either order" {
    mkdir -p a/b
    sandbox --ro a --rw a/b touch a/b/1
    sandbox --rw a/b --ro a touch a/b/2
    read_only --rw a/b --ro a touch a/3
    read_only --rw a --ro a/b touch a/b/4
    read_only --ro a/b --rw a touch a/b/5
    same "$(find a -type f | sort | xargs)" "a/b/1 a/b/2"
}

@test "of equal destinations the last wins" {
    mkdir a b
    touch a/from-a b/from-b
    sandbox --ro a --rw a/ touch a/new
    read_only --rw a --ro ./a touch a/refused
    same "$(sandbox --ro a:/x --ro b:/x ls /x)" from-b
    prints_nothing --ro a:/x --tmpfs /x ls /x
}

@test "a read-only folder in a writable one cannot be moved away or linked out of" {
    mkdir kept
    echo old >kept/file
    run -1 sandbox -w --ro kept mv kept moved
    run -1 sandbox -w --ro kept ln kept/file alias
    same "$(ls -A)" kept
}

@test "a mount beneath a read-only grant is read-only, and beneath a writable one writable" {
    need_mounts
    mkdir -p "$OUTSIDE/sub"
    mounts="mount -t tmpfs none '$OUTSIDE/sub'; touch '$OUTSIDE/sub/old'"
    run -1 with_mounts "$mounts" "${RUNNER[@]}" --ro "$OUTSIDE" touch "$OUTSIDE/sub/new"
    contains "$output" "Read-only file system"
    run -0 with_mounts "$mounts" "${RUNNER[@]}" --rw "$OUTSIDE" \
        sh -ec 'touch "$0/new"; ls "$0"' "$OUTSIDE/sub"
    same "${lines[*]}" "new old"
}

@test "a grant works on a mount with flags that cannot be cleared" {
    need_mounts
    run -0 with_mounts "mount -t tmpfs -o noexec,nosuid,nodev,noatime none '$OUTSIDE'" \
        "${RUNNER[@]}" --rw "$OUTSIDE" --ro "$OUTSIDE:/ro" sh -ec 'touch "$0/new"; ls /ro' "$OUTSIDE"
    same "$output" new
}

@test "a runner inside a sandbox does not widen a read-only grant" {
    mkdir d
    sandbox --rw d --ro "${RUNNER[0]}" sh -c '! "$@"' sh "${RUNNER[@]}" --ro d touch d/x
    [[ ! -e d/x ]]
    sandbox --rw d touch d/x
}

@test "a missing destination works in a read-only grant, and changes nothing on the host" {
    mkdir a
    touch a/old "$OUTSIDE/file"
    run -0 sandbox --ro a --ro "$OUTSIDE:$PWD/a/new/deep" --tmpfs "$PWD/scratch" \
        sh -ec 'ls a a/new/deep; touch scratch/x'
    same "${lines[*]}" "a: new old a/new/deep: file"
    read_only --ro "$OUTSIDE:$PWD/a/new" touch a/other
    same "$(find . -mindepth 1 | sort | xargs)" "./a ./a/old"
}

@test "a missing destination in a writable grant is an error, not a placeholder" {
    refused "$PWD/new" -w --ro "$OUTSIDE:$PWD/new"
    refused "$PWD/new" -w --tmpfs "$PWD/new"
    same "$(ls -A)" ""
}

@test "a link in a grant cannot lead a destination out to the host" {
    ln -s "$OUTSIDE" link
    run sandbox -w --tmpfs "$PWD/link/made" touch link/made/file
    ((status == 0)) || contains "$output" link/made
    same "$(ls -A "$OUTSIDE")" ""
}

@test "--tmpfs is empty, writable and private" {
    mkdir cache
    touch cache/old
    run -0 sandbox -w --tmpfs "$PWD/cache" --tmpfs /scratch/deep \
        sh -ec 'touch cache/new /scratch/deep/file; ls cache'
    same "$output" new
    same "$(ls cache)" old
}

@test "a hidden file or folder reads as empty" {
    mkdir folder
    echo secret | tee file folder/file >other
    run -0 sandbox --hide file --hide folder sh -ec 'cat file; ls -A folder; cat other'
    same "$output" secret
    prints_nothing --hide /etc/os-release cat /etc/os-release
}

@test "--hide beats a later and a deeper grant" {
    mkdir -p a/b
    echo secret >a/b/file
    for options in "--hide a --ro a" "--hide a --rw a/b" "--ro a/b/file --hide a"; do
        # shellcheck disable=SC2086
        run -1 sandbox $options cat a/b/file
    done
}

@test "a hidden path is hidden under every name" {
    echo secret >file
    ln -s file link
    prints_nothing --ro .:/again --hide file cat file link /again/file
    prints_nothing --hide link cat file link
}

@test "a hidden path in a writable grant cannot be changed or uncovered" {
    mkdir -p a/folder
    echo secret | tee a/file >a/folder/file
    run -1 sandbox -w --hide a/file --hide a/folder sh -c '
        echo x >a/file; rm -rf a/file a/folder; mv a/file moved; mv a b; cat moved ?/file ?/folder/*'
    lacks "$output" secret
    same "$(cat ./?/file ./?/folder/file)" $'secret\nsecret'
}

@test "--no-cwd hides the current folder, and the program starts in HOME" {
    touch file
    run -0 sandbox --no-cwd sh -ec 'test ! -e "$0"; pwd' "$PWD/file"
    same "$output" "$HOME"
    same "$(sandbox --no-cwd --ro . pwd)" "$PWD"
}

@test "-C chooses the folder inside" {
    mkdir sub
    same "$(sandbox -C sub pwd)" "$PWD/sub"
    same "$(sandbox --ro sub:/data --chdir /data pwd)" /data
}

@test "-C grants nothing, and names a folder that is not there" {
    touch file
    refused /nope -C /nope
    refused "$OUTSIDE" -C "$OUTSIDE"
    refused file -C file
}

@test "the state and cache folders cannot be written, even inside a writable grant" {
    sandbox --rw .. touch "$OUTSIDE/allowed"
    for folder in "$SBX_STATE_DIR" "$SBX_CACHE_DIR"; do
        run -1 sandbox --rw .. sh -c 'touch "$0/planted"; mv "$0" "$0.moved"' "$folder"
        run sandbox --rw "$folder" touch "$folder/planted"
        contains "$output" "$folder"
        run -1 sandbox --rw ..:/again touch "/again/${folder##*/}/planted"
        [[ ! -e $folder/planted && ! -e $folder.moved ]]
    done
}

@test "the default cache folder cannot be planted before it exists" {
    unset SBX_CACHE_DIR XDG_CACHE_HOME
    run sandbox --rw "$HOME" sh -c 'touch ~/allowed; mv ~/.cache ~/old
        mkdir -p ~/.cache/sbx; touch ~/.cache/sbx/planted'
    [[ -e $HOME/allowed && ! -e $HOME/.cache/sbx/planted ]]
}

@test "no setuid file can be left in a writable grant" {
    run sandbox -w sh -c 'touch a; chmod 4755 a; install -m 4755 /bin/true c
        python3 -c "import os; os.open(\"d\", os.O_CREAT, 0o6755)"'
    [[ -e a ]]
    same "$(find . -perm /4000)" ""
}

@test "a current folder that was entered through a link keeps that spelling" {
    mkdir -p "$OUTSIDE/real/project"
    ln -s real "$OUTSIDE/link"
    cd "$OUTSIDE/link/project"
    echo text >file
    same "$(sandbox cat "$PWD/file")" text
}

@test "a cache folder that does not exist yet cannot be made by the program" {
    export SBX_CACHE_DIR=$PWD/caches/sbx
    run -1 sandbox -w sh -c 'mkdir -p caches/sbx && touch caches/sbx/file'
    [[ ! -e caches/sbx/file ]]
    sandbox -w touch caches/other
}

@test "a write beside the current folder fails, and does not vanish" {
    mkdir -p "$HOME/code/p" "$HOME/.config/tool"
    cd "$HOME/code/p"
    read_only -w sh -c 'echo x >../out'
    read_only --cow . mkdir ../out
    sandbox --rw .. sh -c 'echo x >../out'
    same "$(<../out)" x
    sandbox -w --ro "$HOME/.config/tool" sh -c 'touch ~/a ~/.config/b /tmp/c'
}
