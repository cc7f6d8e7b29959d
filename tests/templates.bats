#!/usr/bin/env bats
# sbx-vm's templates. Each test has a cache of its own, and small guests, which boot sooner.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load vm

share_templates() {
    RUNNER+=(-m 64M)
    CACHE=$SBX_CACHE_DIR/vm
}

templates() {
    find "$CACHE" -type f ! -name '*.seal'
}

# uses HOW [OPTION]...: a run works, and its report says that of its template.
uses() {
    run -0 reported "${@:2}" echo ran
    same "$output $(report .template)" "ran $1"
}

@test "the first run makes a template, later ones reuse it, and --cold does neither" {
    uses null --cold
    [[ ! -e $CACHE ]]
    uses made
    uses reused -w -e A=b --root --pids 9 --disk 1M
    uses null --cold
    same "$(templates | wc -l) $(stat -c %a "$CACHE")" "1 700"
}

@test "each shape, kernel and monitor has its own" {
    uses made
    uses made -m 66M
    uses made --cpus 2
    uses made --net host
    cp "$SBX_BUILD/guest/kernel" "$OUTSIDE/kernel"
    uses made --kernel "$OUTSIDE/kernel"
    uses reused --kernel "$OUTSIDE/kernel"
    echo changed >>"$OUTSIDE/kernel"
    uses made --kernel "$OUTSIDE/kernel"
    need_mounts
    cp /usr/bin/qemu-system-x86_64 "$OUTSIDE/qemu"
    with_mounts "mount --bind '$OUTSIDE/qemu' /usr/bin/qemu-system-x86_64" \
        "${RUNNER[@]}" --report "$REPORT" true
    same "$(report .template)" made
    uses reused
}

@test "a template holds nothing of the run that made it, and no clone changes it" {
    mark=mark$RANDOM$RANDOM$RANDOM
    mkdir "$mark"
    cd "$mark"
    echo "$mark" | tee file >disk
    truncate -s 1M disk
    options=(--root --drive disk -e "A=$mark")
    sandbox "${options[@]}" sh -c "cat file /dev/vda >/tmp/$mark" <file
    before=$(cksum <"$(templates)")
    not grep -q "$mark" "$(templates)"
    grep -q 'Linux version' "$(templates)"
    run -0 sandbox "${options[@]}" sh -c 'ls /tmp/mark* 2>/dev/null; head -c 20M /dev/urandom >/tmp/a'
    same "$output $(cksum <"$(templates)")" " $before"
}

@test "eight clones have different random bytes, boot ids and addresses" {
    uses made
    for n in 1 2 3 4 5 6 7 8; do
        sandbox sh -c 'cat /proc/sys/kernel/random/boot_id; head -c 16 /dev/urandom | od -An -tx8
            grep -F "[stack]" /proc/self/maps' >"$OUTSIDE/$n" &
    done
    wait
    same "$(sort -u "$OUTSIDE"/? | wc -l)" 24
}

@test "a clone's clock is the host's, long after the save, and runs at its rate" {
    uses made
    sleep 3
    start python3 -uc 'import time; print("ready"); time.sleep(2); print(time.time()); time.sleep(30)'
    wait_until grep -q '[0-9]' "$LOG"
    python3 -c 'import os, sys
gap = os.stat(sys.argv[1]).st_mtime - float(open(sys.argv[1]).read().split()[1])
assert abs(gap) < 1, gap' "$LOG"
}

@test "a damaged template or seal is made again" {
    uses made
    template=$(templates)
    for damage in 'truncate -s 1M "$0"' 'truncate -s -100 "$0"' 'rm "$0"' 'rm "$0.seal"' \
        'echo junk >"$0.seal"' 'rm "$0"; mkfifo "$0"' \
        'cp -p "$0" old; dd if=/dev/urandom of="$0" bs=1M seek=3 count=1 conv=notrunc; touch -r old "$0"'; do
        chmod u+w "$template"
        reseal "$template"
        uses reused
        sh -ec "$damage" "$template"
        uses made
    done
    uses reused
}

reseal() {
    stat -c '%i %s %.9Y %.9Z' "$1" >"$1.seal"
}

@test "a sealed template that does not load costs one cold boot, and is then made again" {
    uses made
    template=$(templates)
    chmod u+w "$template"
    truncate -s $(((64 << 20) + 100)) "$template"
    reseal "$template"
    uses null
    uses made
}

@test "a run that can neither restore nor boot leaves the template to the others" {
    uses made
    run -125 bounded bash -c 'ulimit -d 50000; exec "$@"' bash "${RUNNER[@]}" true
    contains "$output" QEMU
    uses reused
}

@test "concurrent first runs all work, and one makes the template" {
    for n in 1 2 3 4 5 6; do
        sandbox --report "$OUTSIDE/$n.json" echo $n >"$OUTSIDE/$n" &
    done
    wait
    same "$(cat "$OUTSIDE"/? | xargs)" "1 2 3 4 5 6"
    same "$(jq -r .template "$OUTSIDE"/*.json | sort | uniq -c | xargs)" "1 made 5 reused"
    same "$(find "$CACHE" -type f | wc -l)" 2
}

@test "a first run that is killed leaves no monitor, and nothing that harms the next" {
    for delay in 0.05 0.2 0.4 0.6 0.8; do
        "${RUNNER[@]}" sleep "$LONG" 3>&- &
        sleep $delay
        family=$(pgrep -P $! | xargs -r -I{} sh -c 'echo {}; pgrep -P {}') || true
        kill -KILL $!
        for pid in $family; do
            wait_until not test -e "/proc/$pid/exe"
        done
    done
    sandbox true
    uses reused
    same "$(find "$CACHE" -type f | wc -l)" 2
}

@test "past the cap the least recently used template goes, but not one in use" {
    uses made -m 70M
    export SBX_VM_CACHE_SIZE=$(($(du -B1 "$(templates)" | cut -f1) * 5 / 2))
    uses made -m 72M
    uses reused -m 70M
    uses made -m 74M
    same "$(templates | wc -l)" 2
    uses reused -m 70M
    start -m 74M sh -c "echo ready; sleep $LONG"
    SBX_VM_CACHE_SIZE=1 uses made -m 72M
    same "$(find "$CACHE" -type f | wc -l)" 4
    uses reused -m 74M
    SBX_VM_CACHE_SIZE=much refused SBX_VM_CACHE_SIZE
}

@test "where no template can be kept, the guest is booted, and -v says why" {
    touch "$OUTSIDE/file"
    SBX_CACHE_DIR=$OUTSIDE/file/cache uses null
    SBX_CACHE_DIR=$OUTSIDE/file/cache run -0 sandbox -v true
    contains "$output" 'without a template'
    run -0 bounded bash -c 'ulimit -f 1000; exec "$@"' bash "${RUNNER[@]}" --report "$REPORT" true
    same "$output $(report .template)" " null"
}

@test "a full cache does not stop a run, and keeps no remnant" {
    need_mounts
    run -0 with_mounts "mount -t tmpfs -o size=1M,mode=700 none '$SBX_CACHE_DIR'" \
        sh -c '"$@" echo ran; find "$SBX_CACHE_DIR" -type f' sh "${RUNNER[@]}"
    same "$output" ran
}

@test "a template is not taken from a folder that others can write to" {
    uses made
    chmod 777 "$CACHE"
    uses null
    chmod 700 "$CACHE"
    uses reused
}

@test "a program cannot change a template through a grant" {
    uses made
    run -1 sandbox --root --rw "$SBX_CACHE_DIR/.." sh -c 'chmod u+w "$0"; echo junk >>"$0" || rm -f "$0"' \
        "$(templates)"
    uses reused
}
