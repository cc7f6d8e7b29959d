# Signals, inherited process state, and the end of a sandbox.
# shellcheck disable=SC2016,SC2034,SC2030,SC2031,SC2154

load runner

@test "a signal sent to the runner reaches the program, once" {
    for signal in HUP INT QUIT TERM USR1 USR2 ALRM WINCH; do
        start python3 -uc "import signal, sys
wanted = {signal.SIG$signal}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print('ready')
print(signal.sigwait(wanted).name)
sys.exit(4 if signal.sigtimedwait(wanted, 0.1) else 3)"
        kill -s $signal "$RUNNER_PID"
        finish 3
        same "$output" $'ready\n'SIG$signal
    done
}

@test "a signal that kills the program gives 128+N, and no survivor" {
    start sh -c "sleep $LONG & echo ready; wait"
    kill -TERM "$RUNNER_PID"
    finish 143
    same "$(report '[.verdict, .status, .exit_code]')" '["signaled",143,null]'
    same "$output" ready
    no_survivor
}

@test "INT goes to the program's process group, and USR1 to the program alone" {
    start python3 -c 'import os, signal
wanted = {signal.SIGINT, signal.SIGUSR1}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
if os.fork() == 0:
    print("child-" + signal.sigwait(wanted).name)
else:
    print("ready", flush=True)
    print("parent-" + signal.sigwait(wanted).name, flush=True)
    os.wait()'
    kill -USR1 "$RUNNER_PID"
    wait_until grep -q parent-SIGUSR1 "$LOG"
    kill -INT "$RUNNER_PID"
    finish 0
    same "$output" $'ready\nparent-SIGUSR1\nchild-SIGINT'
}

@test "a signal reaches the program while its output is blocked" {
    mkfifo "$OUTSIDE/out"
    exec 5<>"$OUTSIDE/out"
    "${RUNNER[@]}" -w sh -c 'trap "touch trapped; exit" TERM; head -c 10M /dev/zero &
        sleep 0.5; touch ready; wait' >"$OUTSIDE/out" 3>&- &
    wait_until test -e ready
    kill -TERM $!
    wait_until test -e trapped
}

@test "timeout(1) ends a sandbox" {
    like_plain 'timeout 1 $R sleep $LONG; echo $?' 124
    no_survivor
}

@test "a program that signals its process group does not reach the caller" {
    run -0 bounded setsid --wait bash -c '"$@"; echo survived $?' bash "${RUNNER[@]}" sh -c 'kill 0'
    same "${lines[-1]}" "survived 143"
}

@test "sbx-kill lets a TERM handler run, and the verdict is killed" {
    start --name job sh -c "trap 'sleep 0.3; echo handled; exit 3' TERM; echo ready; sleep $LONG & wait"
    sbx-kill -k "$LONG" job
    finish 3
    same "$output" $'ready\nhandled'
    start --name job sh -c "echo ready; exec sleep $LONG"
    sbx-kill job
    finish 143
    same "$(report .verdict)" killed
}

@test "ignored and blocked signals are inherited, and no others" {
    export show='import signal
print(*(s.name for s in signal.Signals if signal.getsignal(s) == signal.SIG_IGN), end=" | ")
print(*sorted(s.name for s in signal.pthread_sigmask(signal.SIG_BLOCK, [])))'
    # Python itself ignores PIPE and XFSZ.
    like_plain 'env --default-signal --ignore-signal=HUP,INT,TERM --block-signal=USR1,CHLD \
        $R python3 -c "$show"' "SIGHUP SIGINT SIGPIPE SIGTERM SIGXFSZ | SIGCHLD SIGUSR1"
    like_plain 'env --default-signal $R env --list-signal-handling true; echo none' none
}

@test "under nohup a hangup ends nothing" {
    mkfifo "$OUTSIDE/go"
    exec 5<>"$OUTSIDE/go"
    nohup "${RUNNER[@]}" sh -c 'echo ready; read -r code; exit "$code"' <&5 >"$LOG" 2>&1 3>&- &
    RUNNER_PID=$!
    wait_until grep -q ready "$LOG"
    kill -HUP "$RUNNER_PID"
    echo 3 >&5
    finish 3
}

@test "with SIGCHLD ignored the status still comes back" {
    like_plain 'env --ignore-signal=CHLD $R sh -c "exit 3"; echo $?' 3
    like_plain 'env --default-signal --ignore-signal=CHLD $R env --list-signal-handling true 2>&1 |
        tr -s " " | cut -d" " -f1' CHLD
}

@test "limits work with every signal ignored or blocked" {
    for state in --ignore-signal --block-signal; do
        run -124 bounded env $state "${RUNNER[@]}" -t 0.3 -k 0.1 sleep "$LONG"
    done
    was_prompt
}

@test "a child that the runner inherits is not taken for the program" {
    like_plain '(sh -c "exit 9" & exec $R sh -c "sleep 0.3; exit 3"); echo $?' 3
}

@test "the umask is inherited, and a strict one spoils nothing" {
    like_plain 'for mask in 0 027 777; do (umask $mask; $R sh -c "ls /tmp /etc /dev/ ~ >/dev/null &&
        grep -q . /etc/passwd && umask"); done' $'0000\n0027\n0777'
}

@test "resource limits and niceness are inherited" {
    like_plain 'ulimit -n 300; ulimit -Sn 100; ulimit -Ss 4000; ulimit -Sf 5000
        $R bash -c "ulimit -Sn; ulimit -Hn; ulimit -s; ulimit -f"' $'100\n300\n4000\n5000'
    like_plain 'nice -n 39 $R nice' 19
}

@test "a low limit on descriptors does not stop the runner" {
    like_plain 'ulimit -Sn 20; $R bash -c "ulimit -Sn"' 20
}

@test "the run ends with the program, whatever it left running" {
    run -4 sandbox sh -c "(sleep $LONG; exit 1) & setsid sh -c 'trap \"\" TERM HUP; sleep $LONG' & exit 4"
    no_survivor
    was_prompt
}

@test "orphans are reaped while the program runs" {
    run -0 sandbox sh -c 'for i in $(seq 20); do (sh -c "exit 9" & echo $!); done >/tmp/orphans
        for pid in $(cat /tmp/orphans); do while [ -e /proc/$pid ]; do sleep 0.02; done; done'
}

@test "killing the runner ends everything in the sandbox" {
    start sh -c "trap '' TERM HUP; setsid sleep $LONG & echo ready; sleep $LONG"
    not no_survivor
    kill -KILL "$RUNNER_PID"
    finish 137
    wait_until no_survivor
    same "$(sbx-ls -q)" ""
}

own_cgroups() {
    find /sys/fs/cgroup -type d -name 'sbx-*' -user "$EUID" 2>/dev/null | sort
}

none_exists() {
    local path
    for path; do
        [[ ! -e $path ]] || return 1
    done
}

@test "killing the runner at any moment of its start leaves nothing" {
    before=$(own_cgroups)
    python3 -c 'import subprocess, sys, time
for i in range(200):
    child = subprocess.Popen(sys.argv[1:])
    time.sleep(i / 10000)
    child.kill()
    child.wait()' "${RUNNER[@]}" --best-effort -m 256M --pids 64 --name job sleep "$LONG" 2>"$LOG" 3>&-
    wait_until no_survivor
    same "$(sbx-ls -q)" ""
    mapfile -t new < <(comm -13 <(echo "$before") <(own_cgroups))
    wait_until none_exists "${new[@]}"
    lacks "$(<"$LOG")" job
    sandbox --name job true
}

@test "many runs at once each get their own result" {
    run -0 bounded xargs -P 8 -I{} "${RUNNER[@]}" echo {} < <(seq 40)
    same "$(sort -n <<<"$output")" "$(seq 40)"
    same "$(sbx-ls -q)" ""
}

is_stopped() {
    [[ $(ps -o stat= "$1") == T* ]]
}

@test "without a terminal, TSTP stops the job and CONT resumes it" {
    mkfifo "$OUTSIDE/go"
    exec 5<>"$OUTSIDE/go"
    # A group of its own, since the kernel does not stop an orphaned one.
    set -m
    "${RUNNER[@]}" sh -c 'echo ready; read -r code; exit "$code"' <&5 >"$LOG" 3>&- &
    RUNNER_PID=$!
    set +m
    wait_until grep -q ready "$LOG"
    kill -TSTP -- "-$RUNNER_PID"
    wait_until is_stopped "$RUNNER_PID"
    kill -CONT -- "-$RUNNER_PID"
    echo 3 >&5
    finish 3
}

@test "a signal ends a run that waits for its reader after the program has gone" {
    mkfifo "$OUTSIDE/out"
    exec 5<>"$OUTSIDE/out"
    "${RUNNER[@]}" -w sh -c 'timeout 0.5 head -c 10M /dev/zero; touch ready' >"$OUTSIDE/out" 3>&- &
    wait_until test -e ready
    # A signal that comes while the program exits counts as one that it has handled, so
    # it may take a second one.
    wait_until not kill -TERM $! 2>/dev/null
}

@test "the program can signal its own group, and can start a session" {
    run -143 sandbox python3 -c 'import os; os.killpg(os.getpgrp(), 15)'
    sandbox python3 -c 'import os; os.setsid()'
}
