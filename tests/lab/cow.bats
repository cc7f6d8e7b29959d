#!/usr/bin/env bats
# --cow and caches on Linux 6.1, whose tmpfs cannot hold a whole layer; and --net nat for an ordinary user.
#
# shellcheck disable=SC2016,SC2154

load guest

REPLACE='rm -r old && mkdir old && touch old/new && perl -e "rename q(a), q(b) or die"'

setup() {
    guest_setup
    [[ $(uname -r) == 6.1.* ]] || skip "written for Linux 6.1"
    mkdir -p p/old p/a/deep store
    touch p/old/file p/a/deep/file
}

teardown() {
    [[ ${SBX_LAB-} == 1 ]] || return 0
    guest_teardown
}

# cow WHO ARG...
cow() {
    chown -R "$1:" p store
    as "$1" env SBX_STORE_DIR="$DISK/store" sbx-run --cow p -C p --report "$REPORT" "${@:2}"
}

@test "folders are renamed and replaced, and --discard leaves nothing" {
    for who in root lab; do
        run -0 cow $who --discard sh -c "$REPLACE"'; mkdir -p "closed/$(seq -s / 99)"; chmod 0 closed'
        same "$output" ""
        same "$(jq -r '.changes[] | select(.path | endswith("file")) | .op + " " + .path' "$REPORT" |
            sort | xargs)" "added b/deep/file deleted a/deep/file deleted old/file"
        same "$(ls -A store/tmp)" ""
    done
    [[ -e p/old/file ]]
}

@test "a cache takes a renamed folder, with and without -w" {
    mkdir -p home/.cache/uv/archive
    for who in root lab; do
        chown -R "$who:" p store home
        cached() { as $who env -C p HOME="$DISK/home" SBX_STORE_DIR="$DISK/store" sbx-run "$@"; }
        for option in --no-cwd -w; do
            cached $option sh -ec 'cd ~/.cache/uv; mkdir new; perl -e "rename q(new), q(archive/new) or die"'
        done
        same "$(cached -w ls "$DISK/home/.cache/uv/archive")" new
        same "$(find store/tmp home/.cache/uv/archive -mindepth 1)" ""
        rm -rf store/*
    done
}

@test "the next run removes the layer of a killed one that was to be discarded" {
    SBX_STORE_DIR=$DISK/store sbx-run --cow p --discard sh -c 'touch p/made; sleep 300' 3>&- &
    wait_until compgen -G 'store/tmp/*/layers/0/upper/made'
    SBX_STORE_DIR=$DISK/store sbx-run --cow p true
    compgen -G 'store/tmp/*/layers/0/upper/made'
    kill -KILL $!
    wait $! || true
    swept() { cow root true && [[ ! $(ls -A store/tmp) ]]; }
    wait_until swept
}

@test "the cap holds, and folders can be renamed under it" {
    run -153 cow lab --discard --disk 1M sh -c 'head -c 2M /dev/zero >big; sleep 300'
    same "$(jq -c '[.verdict, .enforced.disk]' "$REPORT")" '["disk",1048576]'
    cow lab --discard --disk 4M sh -c "$REPLACE; head -c 2M /dev/zero >big"
}

@test "the default cap follows the free disk" {
    modprobe loop
    mkdir small
    truncate -s 24M image
    mkfs.ext4 -q image
    run -153 unshare --mount sh -ec 'mount -o loop image small; export SBX_STORE_DIR=$PWD/small
        exec sbx-run --cow p --report "$0" sh -c "head -c 8M /dev/zero >p/big; sleep 300"' "$REPORT"
    (($(jq .enforced.disk "$REPORT") <= 6 << 20))
}

@test "the model test passes, under Yama too" {
    chown lab: .
    run -0 as lab env TMPDIR="$DISK" PYTHONDONTWRITEBYTECODE=1 \
        "$SBX_SOURCE/tests/stress/model.py" --count 4 3>&-
    contains "$output" '4 seeds agree'
}

@test "--explain works under Yama" {
    run -1 as lab sbx-run --explain --no-cwd cat "$DISK/p/old/file"
    contains "$output" "add --ro $DISK/p/old/file"
}

@test "an ordinary user has --net nat once /dev/net/tun has its usual mode" {
    need ip passt
    modprobe tun
    fetch=(bash -c 'read -r line </dev/tcp/198.51.100.2/7000; echo "$line"')
    run unshare --net sh -ec 'ip link set lo up; ip tuntap add out mode tap
        ip address add 198.51.100.2/24 dev out; ip link set out up
        ip route add default via 198.51.100.1
        perl -MIO::Socket::INET -e "\$s = IO::Socket::INET->new(LocalPort => 7000, Listen => 1);
            fork and exit; alarm 200; close STDOUT; close STDERR; print {\$s->accept} qq(hello\n)"
        chmod 600 /dev/net/tun; "$@" || true
        chmod 666 /dev/net/tun; "$@"' sh "${AS_LAB[@]}" sbx-run --net nat \
        --allow-host 198.51.100.2:7000 "${fetch[@]}" 3>&-
    contains "${lines[0]}" "cannot open /dev/net/tun"
    same "${lines[1]}" hello
}
