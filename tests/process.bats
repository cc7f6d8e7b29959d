# What only the process tier does. The rest of sbx-run is in conformance/.
# shellcheck disable=SC2016,SC2034,SC2154

SBX_RUNNER=sbx-run
load conformance/runner

# The pid on the host of the process that runs `sleep $LONG`.
sleeper() {
    pgrep -xf "sleep $LONG"
}

@test "the report names the tier and its walls" {
    reported true
    report_has '.tier == "process" and .enforced.seccomp and (.enforced.landlock | type) == "boolean"'
}

@test "the kernel is the host's" {
    same "$(sandbox uname -srm) $(sandbox nproc)" "$(uname -srm) $(nproc)"
}

@test "the program has namespaces of its own, and --net host shares only the network" {
    for kind in user mnt pid net uts ipc cgroup; do
        inside=$(sandbox readlink /proc/self/ns/$kind)
        not same "$inside" "$(readlink /proc/self/ns/$kind)"
    done
    same "$(sandbox --net host readlink /proc/self/ns/net)" "$(readlink /proc/self/ns/net)"
}

@test "the host's cgroup paths and mounts do not show" {
    same "$(sandbox cut -d: -f3 /proc/self/cgroup | sort -u)" /
    run -0 sandbox cut -d' ' -f5 /proc/self/mountinfo
    lacks "$output" /sys/fs
}

@test "the program is not PID 1, and its group and session are the sandbox's" {
    run -0 sandbox sh -c 'cut -d" " -f1,5,6 /proc/$$/stat'
    read -r pid group session <<<"$output"
    ((pid > 1 && group > 0 && session > 0))
}

@test "a seccomp filter forbids new namespaces and mounts, with --root too" {
    same "$(sandbox awk '/^Seccomp:/ { print $2 }' /proc/self/status)" 2
    for option in --no-cwd --root; do
        run -1 sandbox $option unshare --user true
        run -32 sandbox $option mount -t tmpfs none /tmp
    done
}

@test "--root has only the capabilities for files, ids and signals" {
    run -0 sandbox --root awk '/^Cap(Eff|Bnd)|^NoNewPrivs/ { print $2 }' /proc/self/status
    same "${lines[*]}" "00000000000000fb 00000000000000fb 1"
}

@test "/proc is masked" {
    run -0 sandbox --root sh -c 'for file in kcore keys timer_list kmsg; do
        timeout 1 head -c 1 /proc/$file; done 2>/dev/null; ls -A /proc/acpi /sys/firmware 2>/dev/null |
        grep -v :; :'
    same "$output" ""
}

@test "init shows neither its binary, its memory nor its descriptors" {
    for option in --no-cwd --root; do
        run -0 sandbox $option sh -c 'test -d /proc/1 || exit 0
            for name in exe mem environ fd/0 fd/3 cwd root; do
                (: </proc/1/$name) 2>/dev/null && echo $name; done; :'
        same "$output" ""
    done
}

@test "the program cannot end or stop init, and so escape its limits" {
    for option in --no-cwd --root; do
        run -3 sandbox $option sh -c 'for s in TERM INT HUP USR1 STOP KILL; do kill -s $s 1; done
            sleep 0.1; exit 3'
        run -124 sandbox $option -t 0.3 sh -c "kill -STOP 1; kill -STOP -1; sleep $LONG"
    done
    was_prompt
}

@test "killing init from the host ends the run, and not as a success" {
    start sh -c "echo ready; exec sleep $LONG"
    wait_until sleeper
    kill -KILL "$(ps -o ppid= "$(sleeper)")"
    wait_until not kill -0 "$RUNNER_PID"
    not wait "$RUNNER_PID"
    no_survivor
    report_has '.verdict != "exited"'
}

@test "root's program has an unprivileged uid and no groups on the host" {
    need_root
    start -v --root sh -c "echo ready; exec sleep $LONG"
    wait_until sleeper
    run -0 grep -E '^(Uid|Gid|Groups):' "/proc/$(sleeper)/status"
    not grep -w 0 <<<"$output"
    contains "$(<"$LOG")" "inside, $(cut -f2 <<<"${lines[0]}") on the host"
}

@test "two of root's sandboxes never share host ids, even if their runners have one pid" {
    need_root
    local n
    for n in 1 2; do
        SBX_STATE_DIR=$BATS_TEST_TMPDIR/state$n unshare --pid --fork --kill-child --mount-proc \
            sbx-run -t 60 sh -c 'head -1 /proc/self/uid_map; read -r _' >"map$n" \
            < <(wait_until test -e finish) 3>&- &
        wait_until test -s "map$n"
    done
    touch finish
    wait
    not same "$(<map1)" "$(<map2)"
}

@test "a user who locks all host ids cannot stop root's runs" {
    need_root
    # In a user namespace of the test's own, so that the lock reaches no other run.
    unshare --user sh -c 'echo $$ >pid; until [ -e mapped ]; do sleep 0.05; done; exec "$@"' sh \
        python3 -c 'import fcntl, subprocess
held = open("/proc/self/ns/user")
fcntl.lockf(held, fcntl.LOCK_SH)
subprocess.run(["sbx-run", "head", "-1", "/proc/self/uid_map"], check=True)' >map 3>&- &
    wait_until test -s pid
    awk '{ print $1, $1, $3 }' /proc/self/uid_map | tee "/proc/$(<pid)/"{uid,gid}_map >/dev/null
    touch mapped
    wait $!
    read -r _ host _ <map
    ((host > 0))
}

@test "System V objects end with their sandbox" {
    run -0 sandbox sh -c 'ipcmk -Q >/dev/null; tail -n +2 /proc/sysvipc/msg | wc -l'
    same "$output" 1
    prints_nothing tail -n +2 /proc/sysvipc/msg
}

@test "the process cap is 4096 by default" {
    limit=$(ulimit -Hu)
    [[ $limit == unlimited ]] || ((limit > 5000)) || skip "the caller's own limit is lower"
    same "$(sandbox --ro "$TOOLS" "$TOOLS/consume.py" threads 4200)" 4095
}

@test "a mount made on the host during a run does not appear writable inside" {
    need_root
    need_mounts
    mkdir sub
    mkfifo "$OUTSIDE"/{go,ready}
    run -0 with_mounts 'mount --make-rshared /' env R="${RUNNER[*]}" sh -c '
        $R sh -c "echo; read -r _; touch sub/x 2>/dev/null" <>"$0/go" >"$0/ready" &
        read -r _ <"$0/ready"; mount -t tmpfs none sub
        echo >"$0/go"; wait $!; echo $?; ls sub' "$OUTSIDE"
    same "$output" 1
}

@test "a sandbox's mounts do not spread to the caller" {
    need_mounts
    with_mounts 'mount --make-rshared /' env R="${RUNNER[*]}" bash -ec '
        before=$(cat /proc/self/mountinfo); $R -w --tmpfs /scratch true
        [[ $(cat /proc/self/mountinfo) == "$before" ]]'
}

@test "with /proc masked as in a container, the run works or names the cause" {
    need_mounts
    run with_mounts 'mount --bind /dev/null /proc/version' "${RUNNER[@]}" echo ran
    if ((status == 0)); then
        same "$output" ran
    else
        same "$status" 125
        contains "$output" /proc
        contains "$output" --security-opt
    fi
}

@test "where user namespaces are used up, the message names the setting" {
    unshare --map-root-user true || skip "cannot make a user namespace"
    # The setting belongs to the namespace made here.
    run -125 bounded unshare --map-root-user sh -ec 'echo 1 >/proc/sys/user/max_user_namespaces
        exec unshare --map-user 1000 --map-group 1000 "$@"' sh "${RUNNER[@]}" --best-effort true
    contains "$output" sysctl
}

@test "as root of a user namespace with a single id, the run works" {
    unshare --map-root-user true || skip "cannot make a user namespace"
    run -0 bounded unshare --map-root-user "${RUNNER[@]}" -w touch file
    [[ -O file ]]
}

@test "a runner inside a sandbox stops with 125 and says why" {
    run -125 sandbox --ro "${RUNNER[0]}" "${RUNNER[@]}" true
    contains "$output" namespace
}

@test "the program can lower its own limits, but not those of init" {
    run -1 reported sh -c 'prlimit --pid $$ --nofile=64:64 && echo own &&
        prlimit --pid 1 --nofile=1:1'
    same "${lines[0]}" own
    same "$(report .verdict)" exited
}

@test "a pipe that another process reads too loses nothing, and the run says so" {
    mkfifo pipe
    exec 5<>pipe
    exec 6<pipe
    printf '%s\n' first second >&5
    "${RUNNER[@]}" --ro . sh -c 'echo ready; until test -e go; do sleep 0.02; done; read -r _' \
        <&6 >"$LOG" 2>&1 3>&- &
    RUNNER_PID=$!
    wait_until grep -q ready "$LOG"
    read -r line <&6
    touch go
    finish 125
    contains "$output" "another process read from the pipe"
    read -r line <&6
    same "$line" second
}

@test "root: two runs can share an input pipe" {
    need_root
    seq 100000 | {
        sandbox cat >a <&0 &
        sandbox cat >b
        wait $!
    }
    same "$(cat a b | wc -c)" "$(seq 100000 | wc -c)"
}

@test "a user's filter binds sbx-exec and sbx-cp too" {
    echo '{"defaultAction": "SCMP_ACT_ALLOW",
        "syscalls": [{"names": ["mkdir", "mkdirat"], "action": "SCMP_ACT_ERRNO"}]}' >profile.json
    mkdir folder
    sbx-run -d -t 1m --name job --seccomp profile.json
    run -1 sbx-cp folder job:/tmp
    copying=$output
    run -1 sbx-exec job mkdir /tmp/folder
    sbx-cp profile.json job:/tmp
    sbx-exec job touch /tmp/file
    sbx-kill job
    contains "$copying" "not permitted"
    contains "$output" "not permitted"
}

@test "every mount is nosuid" {
    run -0 sandbox --rw "$OUTSIDE" --tmpfs /scratch cut -d' ' -f5,6 /proc/self/mountinfo
    contains "$output" "$OUTSIDE "
    same "$(grep -v nosuid <<<"$output")" ""
}

@test "init is as confined as the program" {
    for option in --no-cwd --root; do
        run -0 sandbox $option sh -c 'for process in 1 self; do
            grep -E "^(Cap(Prm|Eff|Bnd)|NoNewPrivs|Seccomp)" /proc/$process/status | xargs; done'
        contains "${lines[0]}" "NoNewPrivs: 1 Seccomp: 2"
        same "${lines[0]}" "${lines[1]}"
    done
}

@test "Landlock closes a FIFO that a read-only mount leaves open" {
    has_landlock || skip "this kernel has no Landlock"
    mkfifo -m 666 "$OUTSIDE/fifo"
    reported --rw "$OUTSIDE:/data" sh -c ': <>/data/fifo'
    report_has .enforced.landlock
    run -2 sandbox --ro "$OUTSIDE:/data" sh -c ': <>/data/fifo'
    contains "$output" "Permission denied"
}

@test "the report admits to a socket that stays open in a read-only folder" {
    need_mounts
    mkdir -p kept/mounted
    serve kept/s
    fetch=("${RUNNER[@]}" --report "$REPORT" --ro "$TOOLS" -w --ro kept "$TOOLS/greet.py" fetch)
    run with_mounts 'mount -t tmpfs none kept/mounted' "${fetch[@]}" kept/s
    same "$output $(report .enforced.sockets)" "hello false"
}

@test "a wall that cannot be built stops the run, with --best-effort too" {
    need strace
    calls=(seccomp pivot_root)
    ! has_landlock || calls+=(landlock_restrict_self)
    for call in "${calls[@]}"; do
        traced=(bounded strace -f -o /dev/null -e "trace=$call")
        same "$("${traced[@]}" "${RUNNER[@]}" --best-effort echo ran)" ran
        run -125 "${traced[@]}" -e "inject=$call:error=EINVAL" "${RUNNER[@]}" --best-effort echo ran
        not grep -x ran <<<"$output"
    done
}

@test "a sandbox cannot start a command in another" {
    state=$SBX_STATE_DIR
    start --name job --rw "$OUTSIDE" sh -c "echo ready; sleep $LONG"
    # With a state folder of its own, the second sandbox is shown the first one's.
    for own in "$state" "$BATS_TEST_TMPDIR/other-state"; do
        SBX_STATE_DIR=$own run -125 sandbox --ro "$SBX_BUILD/sbx-exec" --rw "$state" \
            -e "SBX_STATE_DIR=$state" "$SBX_BUILD/sbx-exec" job touch "$OUTSIDE/ran"
        contains "$output" "sbx-exec: "
        [[ ! -e $OUTSIDE/ran ]]
    done
    bounded sbx-exec job touch "$OUTSIDE/ran"
    [[ -e $OUTSIDE/ran ]]
}
