# --nested: what runs with it, and that the promises hold against namespaces of the program's own.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2154

load stay
load island

NEST=$TOOLS/nest.py
IN_ALL=(unshare --map-root-user --mount --pid --fork)

need_jail_kernel() {
    if in_gvisor || in_vm; then
        skip "a guest's own file systems show nothing of the host"
    fi
}

nested() {
    reported --nested --ro "$TOOLS" "$@"
}

project() {
    git init --quiet .
    mkdir -p sub/deep out empty
    echo TOKEN=swordfish | tee .env sub/deep/.env plain >other
}

@test "a user namespace with mounts needs --nested, where the tier can give it" {
    script=(unshare --map-root-user --mount sh -c 'mount -t tmpfs none /usr/share; ls /usr/share; id -u')
    in_vm || run -1 sandbox "${script[@]}"
    same "$(nested "${script[@]}")" 0
    report_has '.enforced.seccomp and (.enforced.landlock | not)' || in_vm
    same "$(nested --root "${script[@]}")" 0
    refused "--nested does not go with --seccomp" --nested --seccomp /dev/null
}

@test "bubblewrap and sbx run inside, and the inner sandbox protects its own files" {
    ! in_gvisor || skip "gVisor refuses calls that they make"
    need bwrap
    project
    run -0 --separate-stderr nested -w --ro "$SBX_BUILD" sh -c '
        bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev --tmpfs /tmp cat /proc/1/comm
        "$0" --hide other -w sh -c "cat other; rm other; echo inner >made"; cat made' \
        "$SBX_BUILD/sbx-run"
    same "${lines[*]}" "bwrap inner"
    same "$(<other)" TOKEN=swordfish
    in_vm && return
    run -125 sandbox --ro "$SBX_BUILD" "$SBX_BUILD/sbx-run" true
    contains "$output" "unless that one has --nested"
}

@test "what is protected cannot be moved or removed from a namespace without its mounts" {
    project
    for root in --no-toolchains --root; do
        touch loose
        run -0 sandbox --nested $root --ro "$TOOLS" -w --hide empty --report out/report sh -c '
            "$0" rename .git .env sub sub/deep sub/deep/.env out loose
            "$0" remove .env sub/deep/.env empty out loose.moved' "$NEST"
        same "${lines[*]}" "loose loose.moved"
    done
    same "$(nested --cow . --discard "$NEST" rename .env plain)" plain
    same "$(nested -w "$NEST" rename out empty)" "out empty"
    same "$(cat .env sub/deep/.env .git/HEAD | wc -l)" 3
}

@test "a command of sbx-exec nests too, and cannot move a secret that the host has replaced" {
    project
    stay --nested --ro "$TOOLS" -w
    sed -i s/TOKEN/KEY_TOKEN/ .env
    same "$(inside "$NEST" uncover .env plain)" plain
    same "$(inside "$NEST" rename .git .env plain)" plain
}

@test "a hidden file cannot be uncovered, nor a read-only one changed" {
    project
    echo kept >"$OUTSIDE/file"
    run -0 nested -w --hide other --ro "$OUTSIDE" sh -c '
        "$0" uncover .env sub/deep/.env other plain
        "$0" unlock .git/HEAD "$1" out/../plain' "$NEST" "$OUTSIDE/file"
    same "${lines[*]}" "plain out/../plain"
    same "$(<"$OUTSIDE/file")" kept
    lacks "$(<.git/HEAD)" changed
}

@test "a new /proc has the masks, and they cannot be taken off" {
    need_jail_kernel
    [[ $(</proc/cmdline) ]]
    run -0 --separate-stderr nested "${IN_ALL[@]}" --mount-proc sh -c 'echo $$
        umount /proc/cmdline; umount -l /proc/sys; mount -o remount,bind,rw /proc/sys
        mount --bind /proc /tmp; cat /proc/cmdline /tmp/cmdline
        test -w /proc/sys/kernel/ns_last_pid || echo closed'
    same "${lines[*]}" "1 closed"
    refused "--hide in /proc" --nested --hide /proc/cpuinfo
}

@test "no file system can be mounted that shows or copies more than the view" {
    need_jail_kernel
    same "$(nested "$NEST" mount cgroup2 cgroup sysfs overlay tmpfs devpts)" "tmpfs devpts"
    # The process that mounts lends the caller no right, and nothing is mounted without it.
    run -0 --separate-stderr nested sh -c 'try="mount -t tmpfs none /tmp && echo mounted"
        unshare -Ur sh -c "$try"; unshare -Um sh -c "$try"; unshare -Urm mount -t proc none /tmp
        echo $?; unshare -Urm sh -c "$try"
        kill -KILL "$(pgrep -x sbx-helper)"; unshare -Urm sh -c "$try"; echo end'
    same "${lines[*]}" "32 mounted end"
}

@test "no setuid file or file capability can be left from a namespace" {
    touch file
    for root in --no-toolchains --root; do
        nested $root -w "$NEST" mark file
        same "$(stat -c %a file*)" 644
        run -0 python3 -c 'import os; print(os.listxattr("file"))'
        lacks "$output" capability
    done
    same "$(nested sh -c 'touch /tmp/own; "$0" mark /tmp/own' "$NEST")" /tmp/own
}

@test "a stream cannot be opened again in another mode, even from a namespace" {
    echo kept >"$OUTSIDE/in"
    exec 5>"$OUTSIDE/out"
    echo secret >>"$OUTSIDE/out"
    nested sh -c '"$0" unlock /proc/self/fd/0 >&2
        timeout 0.5 head -1 /proc/self/fd/4 4>&1 >&2; echo end >&2' "$NEST" \
        <"$OUTSIDE/in" >&5 2>"$LOG"
    same "$(<"$OUTSIDE/in")" kept
    contains "$(<"$LOG")" end
    lacks "$(<"$LOG")" secret
}

@test "nor can a named descriptor" {
    echo kept | tee "$OUTSIDE/in" >"$OUTSIDE/out"
    exec 8>"$OUTSIDE/out"
    echo secret >>"$OUTSIDE/out"
    run -0 --separate-stderr nested sh -c '"$0" unlock $1 >&2; cat $1; echo new >>$1; chmod 600 $1
        timeout 0.3 head -1 $2; echo end' "$NEST" /dev/fd/7 /dev/fd/8 7<"$OUTSIDE/in"
    same "${lines[*]}" "kept end"
    same "$(<"$OUTSIDE/in") $(stat -c %a "$OUTSIDE/in")" "kept 644"
    nested sh -c 'echo new >$0' /dev/fd/8
    contains "$(<"$OUTSIDE/out")" new
}

@test "the sockets of a read-only folder, and the host's abstract ones, stay closed" {
    serve "$OUTSIDE/s"
    run nested --ro "$OUTSIDE" "${IN_ALL[@]}" "$TOOLS/greet.py" fetch "$SERVER"
    report_has ".enforced.sockets == ($status == 1)"
    in_vm || same "$(nested --rw "$OUTSIDE" "${IN_ALL[@]}" "$TOOLS/greet.py" fetch "$SERVER")" hello
    ! in_gvisor && (($(landlock_abi) >= 6)) || return 0
    serve "@sbx-test-$LONG"
    same "$("$TOOLS/greet.py" fetch "$SERVER")" hello
    run -1 nested --net host "${IN_ALL[@]}" "$TOOLS/greet.py" fetch "$SERVER"
}

@test "from a namespace too, the proxy is the only way out" {
    island_open
    run -0 nested --allow-host a.test "${IN_ALL[@]}" sh -c 'curl -s a.test
        curl -so /dev/null -w "%{http_code}\n" b.test; curl -s --noproxy "*" 192.0.2.1; echo $?'
    # gVisor's firewall cannot fail the connect() itself: the connection is closed or reset.
    in_gvisor && refusal='5[26]' || refusal=7
    [[ ${lines[*]} =~ ^hello\ 403\ $refusal$ ]]
}
