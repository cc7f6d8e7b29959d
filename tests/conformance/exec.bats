# sbx-exec.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load stay

@test "streams, status and report are the command's own" {
    stay
    printf 'a\377\0' | inside cat | cmp - <(printf 'a\377\0')
    run -7 --separate-stderr exec_reported job sh -c 'echo out; echo err >/dev/stderr; exit 7'
    same "$output $stderr" "out err"
    report_has ".id == \"$ID\" and .name == \"job\" and .exit_code == 7 and .command[0] == \"sh\""
    run -134 exec_reported job sh -c 'kill -ABRT $$'
    report_has '.verdict == "signaled"'
    run -127 exec_reported job no-such-command
    report_has '.verdict == "error"'
    run -126 inside /etc/passwd
    same "$(inside seq 200000 | (sleep 1 && tail -1))" 200000
    same "$(sbx-logs job 2>&1)" ""
}

@test "a running sandbox and a later command see what the host adds, replaces and removes" {
    look='cd /data; echo $(ls) / $(cat added removed replaced 2>/dev/null)'
    for grant in --ro --rw; do
        # On older kernels the process tier shows read-only folders through an overlay; see sbx(7).
        [[ $grant == --rw ]] || in_gvisor || in_vm || (($(landlock_abi) >= 9)) || continue
        data=$(mktemp -d "$OUTSIDE/XXXXXX")
        echo old | tee "$data/removed" >"$data/replaced"
        start --name job $grant "$data:/data" sh -c "$look; echo ready
            until test -e /tmp/go; do sleep 0.1; done; $look"
        same "$(inside sh -c "$look")" "removed replaced / old old"
        echo first >"$data/added"
        echo second >"$data/draft"
        mv "$data/draft" "$data/replaced"
        rm "$data/removed"
        same "$(inside sh -c "$look")" "added replaced / first second"
        # The sandbox may end before this command is seen to.
        inside touch /tmp/go || true
        finish 0
        same "$output" $'removed replaced / old old\nready\nadded replaced / first second'
    done
}

@test "several readers of one pipe get each byte once, and one that stops leaves the rest" {
    stay
    export -f inside bounded
    seq 400 | bash -c 'for i in 1 2 3 4; do inside cat <&0 >out$i & done; wait'
    same "$(cat out? | wc -l)" 400
    run -0 bounded bash -c 'printf abcd | {
        for i in 1 2 3; do sbx-exec job sh -c "head -c 1; exec sleep $0" <&0 >one$i & done
        until [[ -s one1 && -s one2 && -s one3 ]]; do sleep 0.02; done
        kill $(jobs -p); wait; cat; }' "$LONG"
    same "$(grep -ho . one? | sort | xargs) $output" "a b c d"
    was_prompt
}

@test "a pattern of -e passes the variables of sbx-exec's caller" {
    AGENT_A=old AGENT_C=old stay
    AGENT_A=1 AGENT_B=2 run -0 exec_reported -e 'AGENT_*' job sh -c 'echo "$AGENT_A$AGENT_B$AGENT_C"'
    same "$output" 12
}

@test "-e and -C add to the sandbox's own, for that command alone" {
    mkdir sub
    stay -e A=1 -e B=2
    run -0 env C=4 SECRET=x sbx-exec -e B=3 -e C -C sub job sh -c 'echo $A$B$C$SECRET $PWD'
    same "$output" "134 $PWD/sub"
    same "$(inside sh -c 'echo $A$B$C $PWD')" "12 $PWD"
    run -125 sbx-exec -C /nope job true
    contains "$output" /nope
}

@test "a command is as confined as the sandbox's own" {
    echo secret >"$OUTSIDE/file"
    local probe='id; umask; ulimit -a | grep -v "max memory"; env | sort; ls /proc/self/fd; cat /proc/self/cgroup
        grep -E "^(Cap|NoNewPrivs|Seccomp|Groups)" /proc/self/status
        cat "$0"; touch here; unshare -U true'
    # On gVisor each command has a user namespace of its own.
    in_gvisor || probe+='; readlink /proc/self/ns/*'
    probe+='; echo done'
    stay bash -c "($probe) 2>&1; exec sleep $LONG" "$OUTSIDE/file"
    wait_until eval '[[ $(sbx-logs job) == *done ]]'
    run -0 inside bash -c "($probe) 2>&1; :" "$OUTSIDE/file" 5</dev/null
    same "$output" "$(sbx-logs job)"
    lacks "$output" secret
    contains "$output" "Read-only file system"
    sbx-kill job
    stay -w --ro "$OUTSIDE"
    same "$(inside sh -c 'touch here && cat "$0"' "$OUTSIDE/file")" secret
}

@test "a command cannot write to the file that is its input" {
    stay
    echo whole >"$OUTSIDE/input"
    chmod 666 "$OUTSIDE/input"
    inside sh -c 'echo spoilt >/proc/self/fd/0' <"$OUTSIDE/input" || :
    same "$(<"$OUTSIDE/input")" whole
}

@test "commands share the private space, and what one leaves running stays" {
    stay
    inside sh -c "echo kept >/tmp/file; sleep $LONG >/dev/null 2>&1 &"
    same "$(inside cat /tmp/file)" kept
    wait_until has_sleepers 1
    inside sh -c "sleep $LONG & echo returns"
    was_prompt
}

@test "it returns though what is left running goes on writing" {
    stay
    run -0 bash -o pipefail -c 'sbx-exec -t "$0" job sh -c "head -c 1G /dev/zero & sleep 0.1" |
        while (($(head -c 65536 | wc -c))); do sleep 0.01; done' $((30 * SBX_TIME_SCALE))
}

@test "a timeout ends the command's whole tree, and nothing else" {
    stay sh -c "exec sleep $LONG"
    inside sh -c "sleep $LONG >/dev/null 2>&1 &"
    run -124 exec_reported -t "$SOON" -k 0.2 job sh -c "trap '' TERM
        (setsid sleep $LONG &); sh -c '(sleep $LONG &)'; sleep $LONG"
    report_has ".verdict == \"timeout\" and .enforced.timeout == $SOON"
    has_sleepers 2
    was_prompt
}

@test "when sbx-exec is killed, its command's tree ends" {
    stay
    sbx-exec job sh -c "setsid sleep $LONG & sleep $LONG" 3>&- &
    wait_until has_sleepers 2
    kill -KILL $!
    wait $! 2>/dev/null || :
    wait_until has_sleepers 0
}

@test "a signal reaches the command" {
    stay
    sbx-exec job sh -c "trap 'exit 9' TERM; sleep $LONG & wait" 3>&- &
    # A child that has yet to become sleep would miss the signal.
    wait_until has_sleepers 1
    kill -TERM $!
    wait $! || status=$?
    same "$status" 9
    wait_until has_sleepers 0
}

@test "--max-output ends the command and spares the sandbox" {
    stay
    run -153 --separate-stderr exec_reported --max-output 1000 job seq 1000000
    ((${#output} <= 1000))
    report_has '.verdict == "output"'
    inside true
}

@test "many run at once, each with its own streams" {
    local i pids=()
    stay
    for i in {1..12}; do
        echo "$i" | inside sh -c 'read n; : >/tmp/at.$n
            until set -- /tmp/at.*; test $# = 12; do sleep 0.2; done; echo $n' >"$OUTSIDE/$i" &
        pids+=($!)
    done
    wait "${pids[@]}"
    for i in {1..12}; do same "$(<"$OUTSIDE/$i")" "$i"; done
}

@test "commands count against the sandbox's --pids" {
    forks="for i in \$(seq 40); do sleep $LONG >/dev/null 2>&1 & done"
    stay --pids 20
    run -2 inside sh -c "$forks"
    contains "$output" "Cannot fork"
    sbx-kill job
    stay --pids 60
    inside sh -c "$forks"
}

@test "commands count against the sandbox's --memory" {
    need_memory_limit
    stay -m 256M --ro "$TOOLS"
    inside "$TOOLS/consume.py" memory 20
    run -137 exec_reported job "$TOOLS/consume.py" memory 600
    report_has '.verdict == "memory"'
    run -137 sbx-logs --wait job
}

@test "a command ends with its sandbox, and says so" {
    stay
    exec_reported job sleep "$LONG" &
    wait_until has_sleepers 1
    sbx-kill job
    wait $! || status=$?
    ((status == 143 || status == 137))
    report_has '.verdict == "killed"'
    no_survivor
}

@test "it works in a sandbox that is not detached, and ends with that one's command" {
    start --name job sh -c 'echo ready; until test -e /tmp/go; do sleep 0.05; done; exit 4'
    inside sh -c "sleep $LONG >/dev/null 2>&1 & touch /tmp/go" || :
    finish 4
    no_survivor
}

@test "on a terminal it has one of its own, with size, Ctrl-C and job control" {
    stay
    run -0 "$TOOLS/terminal.py" bash -c 'stty rows 31 cols 97
        sbx-exec job sh -c "stty size; trap \"exit 3\" INT; read a; echo got \$a; while :; do sleep 0.1; done"' 3>&- <<'END'
        expect 31 97
        send word\n
        expect got word
        send \x03
END
    same "${lines[-2]} ${lines[-1]}" "[exit 3] [modes kept]"
}

@test "an unknown sandbox gives 125, and a report" {
    run -125 exec_reported nope true
    contains "$output" nope
    report_has '.verdict == "error" and .id == null'
}

# Prints "before" on both streams, and leaves a job that prints "after" once /tmp/go exists.
LEAVE='echo before; echo before >&2
    (until test -e /tmp/go; do sleep 0.05; done; echo after; echo after-error >&2; : >/tmp/done) &'

processes() {
    inside sh -c 'set -- /proc/[0-9]*; echo $#'
}

has_processes() {
    [[ $(processes) == "$1" ]]
}

@test "a job that is left in the background goes on, and writes to the log" {
    stay
    local before
    before=$(processes)
    run -0 --separate-stderr inside sh -c "$LEAVE"
    same "$output $stderr" "before before"
    inside touch /tmp/go
    wait_until eval '[[ $(sbx-logs job 2>&1 >/dev/null) == after-error ]]'
    wait_until eval '[[ $(sbx-logs job 2>/dev/null) == after ]]'
    wait_until has_processes "$before"
}

@test "a job outlives the terminal that it was started on" {
    stay
    local before
    before=$(processes)
    run -0 "$TOOLS/terminal.py" sbx-exec job sh -c "$LEAVE" 3>&- <<<'expect before'
    inside touch /tmp/go
    wait_until eval '[[ $(sbx-logs job | xargs) == "after after-error" ]]'
    wait_until has_processes "$before"
}

@test "without a log, a background job's output is dropped and the job goes on" {
    start --name job sh -c 'echo ready; until test -e /tmp/done; do sleep 0.05; done'
    inside sh -c "${LEAVE/echo after;/seq 100000;}"
    inside touch /tmp/go || :
    finish 0
    same "$output" ready
}

@test "a server that is left in the background answers, and logs the request" {
    stay
    inside sh -c 'python3 -m http.server --bind 127.0.0.1 &'
    wait_until inside bash -c 'exec 5<>/dev/tcp/127.0.0.1/8000
        printf "HEAD / HTTP/1.0\r\n\r\n" >&5; grep -q "200 OK" <&5' 2>/dev/null
    wait_until eval '[[ $(sbx-logs job 2>&1) == *"HEAD / HTTP/1.0"* ]]'
}

@test "a command that follows the sandbox's end for lack of memory gets an error that says so" {
    need_memory_limit
    stay -m 256M --ro "$TOOLS"
    run -137 inside "$TOOLS/consume.py" memory 600
    for _ in 1 2; do
        run -125 exec_reported job true
        same "$output" "sbx-exec: 'job' has ended, with the verdict 'memory'; sbx-logs shows its output"
    done
}
