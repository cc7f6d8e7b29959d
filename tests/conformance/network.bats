# The network and Unix sockets. Every server here is the test's own.
# shellcheck disable=SC2016,SC2034,SC2030,SC2031,SC2154

load runner

# fetch ADDRESS [OPTION]...
fetch() {
    reported --ro "$TOOLS" "${@:2}" "$TOOLS/greet.py" fetch "$1"
}

# Whether the host has a means to close the sockets in a read-only folder: a guest's kernel, Landlock,
# or an overlay. Root's would lie on an id-mapped mount, which takes Linux 5.19.
can_close_sockets() {
    if in_vm || in_gvisor || (($(landlock_abi) >= 9)); then
        return 0
    fi
    ! is_root || printf '%s\n' 5.19 "$(uname -r)" | sort --check=quiet --version-sort || return
    unshare --map-root-user --mount mount -t overlay -o "lowerdir=$OUTSIDE:$HOME" none "$PWD"
}

@test "the loopback works, and there is no route out" {
    run -0 sandbox --ro "$TOOLS" bash -c 'read -r port < <("$0" serve 0); "$0" fetch "$port"' \
        "$TOOLS/greet.py"
    same "$output" hello
    run -0 sandbox tail -n +2 /proc/net/route
    same "$output" ""
}

@test "the host's loopback is reachable only with --net host" {
    serve 0
    run -1 fetch "$SERVER"
    run -1 fetch "$SERVER" --net none
    run -0 fetch "$SERVER" --net host
    same "$output" hello
}

@test "the host's abstract sockets are out of reach" {
    serve "@sbx-test-$LONG"
    same "$("$TOOLS/greet.py" fetch "$SERVER")" hello
    run -1 fetch "$SERVER"
}

@test "the host's socket folders are hidden, with --net host too" {
    serve "$OUTSIDE/s"
    export XDG_RUNTIME_DIR=$OUTSIDE
    for network in none host; do
        run -1 fetch "$SERVER" --net $network
        same "$output" ENOENT
        run -0 sandbox --net $network sh -c 'find /run/ /var/run/ -mindepth 1 2>/dev/null; :'
        same "$output" ""
    done
}

@test "a socket in a read-only folder is refused, or the report says that it is not" {
    serve "$OUTSIDE/s"
    run fetch "$SERVER" --ro "$OUTSIDE"
    if can_close_sockets || ((status != 0)); then
        same "$status" 1
    else
        report_has '.enforced.sockets == false'
    fi
    # With overlays, the report also depends on the host's mounts beneath /usr.
    (($(landlock_abi) < 9)) || report_has .enforced.sockets
}

@test "a socket in the current folder is refused, even one made after the start" {
    can_close_sockets || skip "this kernel cannot close the sockets in a folder"
    mkfifo "$OUTSIDE/go"
    exec 5<>"$OUTSIDE/go"
    "${RUNNER[@]}" --report "$REPORT" --ro "$TOOLS" \
        sh -c 'echo ready; read -r _; "$0" fetch s; :' "$TOOLS/greet.py" <&5 >"$LOG" 3>&- &
    RUNNER_PID=$!
    wait_until grep -q ready "$LOG"
    serve s
    echo >&5
    finish 0
    contains "$output" $'ready\nE'
}

@test "a socket under --rw, or granted by name, is reachable" {
    serve "$OUTSIDE/s"
    same "$(fetch "$SERVER" --rw "$OUTSIDE")" hello
    same "$(fetch "$SERVER" --rw "$SERVER")" hello
    same "$(fetch "$SERVER" --ro "$SERVER")" hello
    same "$(fetch /run/s --ro "$SERVER:/run/s")" hello
}

@test "the program can serve and reach its own sockets" {
    run -0 sandbox --ro "$TOOLS" bash -ec 'for address in /tmp/s ~/s @s; do
        read -r < <("$0" serve "$address"); "$0" fetch "$address"; done' "$TOOLS/greet.py"
    same "${lines[*]}" "hello hello hello"
}

@test "the program can serve a socket in a writable grant" {
    run -0 sandbox -w --ro "$TOOLS" bash -ec 'read -r < <("$0" serve ./s); "$0" fetch ./s' \
        "$TOOLS/greet.py"
    same "$output" hello
}

@test "--net host shows a resolv.conf that is two links into /run, and no more of /run" {
    need_mounts
    mkdir "$OUTSIDE/etc"
    cp -a /etc/{passwd,group,ld.so.cache} "$OUTSIDE/etc"
    ln -s ../run/first/resolv.conf "$OUTSIDE/etc/resolv.conf"
    run -0 with_mounts "mount -t tmpfs none /run; mkdir /run/first /run/second
        ln -s ../second/stub.conf /run/first/resolv.conf
        echo 'search example.org' >/run/second/stub.conf
        touch /run/secret /run/first/secret /run/second/secret
        mount --bind '$OUTSIDE/etc' /etc" \
        "${RUNNER[@]}" --net host sh -ec 'cat /etc/resolv.conf; find /run -name secret'
    same "$output" "search example.org"
}

@test "a low port can be used on the private loopback" {
    sandbox python3 -c 'import socket; socket.create_server(("127.0.0.1", 80))'
}
