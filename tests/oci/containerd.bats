# sbx-oci under the real containerd, behind its shim for runc.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../helpers
load ../image/images
load engine

ctr() {
    on_island timeout --foreground --signal KILL $((90 * SBX_TIME_SCALE)) ctr "$@"
}

# With no cgroup path, sbx-oci makes one beneath its own.
RUN=(run --runc-binary sbx-oci --snapshotter native --cgroup '')
IMAGE=example.org/app:1

has_status() {
    [[ $(ctr task ls) == *"$1"* ]]
}

setup_file() {
    can_have_island containerd ctr busybox || return 0
    cd "$BATS_FILE_TMPDIR" || return
    island_start "$PWD"
    printf '%s\n' 'version = 2' 'disabled_plugins = ["io.containerd.grpc.v1.cri",' \
        '"io.containerd.internal.v1.opt"]' >containerd.toml
    nsenter --target "$ISLAND" --mount --net containerd --config "$PWD/containerd.toml" \
        </dev/null &>containerd.log 3>&- &
    export DAEMON=$!
    wait_until grep -q 'successfully booted' containerd.log
    craft layout 1 "$(busybox_layer)"
    tar -C layout -c . | ctr image import --snapshotter native --base-name "${IMAGE%:*}" -
}

teardown_file() {
    [[ ! ${DAEMON-} ]] || kill "$DAEMON"
    island_stop
}

setup() {
    common_setup
    is_root || skip "only for root"
    need containerd ctr busybox
    [[ ${ISLAND-} ]] || skip "cannot make namespaces"
    ID=test-$$-$RANDOM
}

teardown() {
    if [[ ${ISLAND-} && $(ctr container ls -q) ]]; then
        ctr task delete --force "$ID" || true
        ctr container delete "$ID"
    fi
    common_teardown
}

@test "run has the streams and the exit status, under containerd's seccomp profile" {
    run -7 ctr "${RUN[@]}" --rm --seccomp "$IMAGE" "$ID" sh -c 'grep Seccomp: /proc/1/status; exit 7'
    same "$output" $'Seccomp:\t2'
}

@test "our error reaches the client" {
    run -1 ctr "${RUN[@]}" --rm "$IMAGE" "$ID" missing
    contains "$output" "OCI runtime create failed: cannot run 'missing': executable file not found"
}

@test "a terminal" {
    run -3 "$SBX_SOURCE/tests/oci/keyboard.py" 'tty; exit 3' \
        nsenter --target "$ISLAND" --mount --net ctr "${RUN[@]}" --rm -t "$IMAGE" "$ID" sh
    contains "$output" /dev/pts/0
}

@test "exec, ps, pause, kill and delete" {
    ctr "${RUN[@]}" -d --null-io "$IMAGE" "$ID" sh -c 'trap "exit 5" TERM; sleep 100 & wait'
    run -6 ctr task exec --exec-id one "$ID" sh -c 'echo $PPID; exit 6'
    same "$output" 0
    same "$(ctr task ps "$ID" | wc -l)" 3
    ctr task pause "$ID"
    has_status PAUSED
    ctr task resume "$ID"
    ctr task kill "$ID"
    wait_until has_status STOPPED
    run -1 ctr task kill "$ID"
    contains "$output" "process already finished"
    run ctr task delete "$ID"
    contains "$output" "exit code 5"
}

@test "sbx.tier gives gVisor" {
    need_gvisor
    run -0 ctr "${RUN[@]}" --rm --annotation sbx.tier=gvisor "$IMAGE" "$ID" dmesg
    contains "$output" gVisor
}
