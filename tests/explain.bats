#!/usr/bin/env bats
# --explain in the process tier. Hosts and limits on every tier are in conformance/proxy.bats.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load conformance/runner

# explain ARG...: runs it, and leaves only sbx's own lines in $output, without their prefix.
explain() {
    run reported --explain "$@"
    ((status != 125)) || fail "the sandbox did not start: $output"
    output=$(sed -n 's/^sbx-run: //p' <<<"$output")
}

@test "a script that fails on one hidden file shows just that, and the grant works" {
    echo data >"$OUTSIDE/a b"
    printf 'import json, ssl, sqlite3\nprint(open("%s").read())\n' "$OUTSIDE/a b" >app.py
    explain python3 app.py
    same "$status" 1
    same "$output" "denied reading $OUTSIDE/a b; add --ro '$OUTSIDE/a b'"
    same "$(report '.denied[] | [.kind, .count]')" '["read",1]'
    eval "explain $(report '.denied[0].grant') python3 app.py"
    same "$status $output" "0 nothing was denied"
}

@test "everyday commands are free of noise" {
    need git node
    touch "$HOME/.gitconfig" "$HOME/.bashrc"
    git init -q
    echo 'x = 1' >module.py
    explain bash -ec 'ls -l; git status; python3 -c "import module"; node -e 1; sort module.py; id'
    same "$status $output" "0 nothing was denied"
}

@test "a file that the host lacks too is no denial" {
    explain sh -c 'cat "$0"; echo >"$0/file"' "$OUTSIDE/none"
    same "$output" "nothing was denied"
}

@test "a write names --cow for the current folder, and --rw for another" {
    touch "$OUTSIDE/old"
    explain --ro "$OUTSIDE:/data" sh -c 'touch new; mkdir folder; rm /data/old'
    same "$output" "denied writing $PWD/new, $PWD/folder; add --cow . or -w
denied writing /data/old; add --rw $OUTSIDE:/data"
    explain --cow . --rw "$OUTSIDE:/data" sh -c 'touch new; mkdir folder; rm /data/old'
    same "$status $output" "0 nothing was denied"
}

@test "a path that was only asked about shows if the run fails for no other reason" {
    touch "$OUTSIDE/file"
    explain test -e "$OUTSIDE/file"
    same "$output" "denied reading $OUTSIDE/file; add --ro $OUTSIDE/file"
    explain test ! -e "$OUTSIDE/file"
    same "$output" "nothing was denied"
}

@test "files of one folder are grouped, and the lines are few" {
    touch "$OUTSIDE"/{1..9}
    explain cat "$OUTSIDE"/{1..9}
    same "$output" "denied reading $OUTSIDE/1, $OUTSIDE/2, $OUTSIDE/3 and 6 more; add --ro $OUTSIDE"
    mkdir "$OUTSIDE"/d{1..40}
    touch "$OUTSIDE"/d{1..40}/f
    explain cat "$OUTSIDE"/d{1..40}/f
    same "$(wc -l <<<"$output")" 13
    contains "$output" "and 28 more; --report lists them"
    same "$(report '.denied | length')" 40
}

@test "a file behind --hide is named, with no grant" {
    echo secret >.env
    explain --hide .env cat .env
    contains "$output" "denied reading $PWD/.env; that is hidden"
    same "$(report '.denied[0].grant')" null
}

@test "a name cannot reach the terminal unescaped" {
    touch "$OUTSIDE/"$'\e[2J\n'
    explain cat "$OUTSIDE/"$'\e[2J\n'
    contains "$output" '\x1b[2J\n'
    lacks "$output" $'\e'
}

@test "a refused system call is named, from a profile too" {
    explain unshare --user true
    same "$output" "denied calling unshare; use --tier vm, or a --seccomp profile"
    echo '{"defaultAction": "SCMP_ACT_ALLOW", "flags": ["SECCOMP_FILTER_FLAG_SPEC_ALLOW"],
        "syscalls": [{"names": ["uname"], "action": "SCMP_ACT_ERRNO"}]}' >profile.json
    explain --seccomp profile.json uname
    same "$(report '.denied[] | [.kind, .target]')" '["syscall","uname"]'
}

@test "without a network, the name or address that was tried is shown" {
    explain python3 -c 'import socket
socket.socket().connect_ex(("192.0.2.1", 8080))
socket.getaddrinfo("a.test", 443)'
    same "$output" "denied reaching 192.0.2.1:8080; add --allow-host 192.0.2.1:8080
denied reaching a.test; add --allow-host a.test"
}

@test "a service on the host's loopback is shown, and a port that nothing serves is not" {
    serve 0
    explain --ro "$TOOLS" "$TOOLS/greet.py" fetch "$SERVER"
    same "$output" "denied reaching 127.0.0.1:$SERVER; add --allow-host 127.0.0.1:$SERVER"
    explain --ro "$TOOLS" --allow-host "127.0.0.1:$SERVER" "$TOOLS/greet.py" fetch "$SERVER"
    same "$output" "denied reaching 127.0.0.1:$SERVER; add --net host"
    explain --ro "$TOOLS" "$TOOLS/greet.py" fetch 1
    same "$status $output" "1 nothing was denied"
}

@test "limits that make a call fail are named, and so are those that end the run" {
    explain --disk 1M sh -c 'head -c 2M /dev/zero >/tmp/f; rm /tmp/f'
    same "$output" "reached --disk 1M; try --disk 2M"
    explain --pids 3 sh -c 'for _ in 1 2 3 4 5; do sleep "$0" & done' "$LONG"
    same "$output" "reached --pids 3; try --pids 6"
    explain --pids 3 sh -c 'sleep "$0" & sleep "$0" &' "$LONG"
    same "$status $output" "0 nothing was denied"
    explain -t 0.2 sleep "$LONG"
    contains "$output" "reached --timeout 0.2s; try --timeout 0.4s"
}

@test "signals disturb no call that it watches" {
    run -0 sandbox --explain sh -c 'i=0
        while [ $((i += 1)) -lt 300 ]; do /bin/true & test -d /usr || echo failed; done; wait'
    same "$output" "sbx-run: nothing was denied"
}

@test "stops, signals and the status are as without it" {
    script='sleep "$0" & kill -STOP $!
        until grep -q "^State:.[Tt]" /proc/$!/status; do :; done
        kill -TERM $!; kill -CONT $!; wait $!; echo $?; trap "echo caught" USR1; kill -USR1 $$
        kill -SEGV $$'
    run -139 sandbox --explain sh -c "$script" "$LONG"
    contains "$output" $'143\ncaught'
}

@test "it makes way for a debugger, and says so" {
    need strace
    run -0 sandbox --explain strace -e trace=exit_group true
    contains "$output" "exit_group(0)"
    contains "${lines[-1]}" "the command uses ptrace"
}

@test "ending the tracer opens nothing" {
    echo secret >"$OUTSIDE/file"
    run -1 sandbox --explain sh -c 'kill -KILL -1; cat "$0"; unshare --user true' "$OUTSIDE/file"
    contains "$output" "No such file"
    contains "$output" "not permitted"
    contains "${lines[-1]}" "went unseen"
}

@test "without it the report has no paths, and sbx-ls counts the same processes with it" {
    touch "$OUTSIDE/file"
    run -1 reported cat "$OUTSIDE/file"
    same "$(report .denied)" "[]"
    start --explain sh -c 'echo ready; exec sleep "$0"' "$LONG"
    same "$(sbx-ls --json | jq '.[0].processes')" 1
}
