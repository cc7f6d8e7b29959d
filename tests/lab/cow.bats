#!/usr/bin/env bats
# --cow on Linux 6.1, whose tmpfs cannot hold a whole layer; and --net nat for an ordinary user.
#
# shellcheck disable=SC2016,SC2154

load guest

REPLACE='rm -r old && mkdir old && touch old/new && perl -e "rename q(a), q(b) or die"'

setup() {
    guest_setup
    [[ $(uname -r) == 6.1.* ]] || skip "written for Linux 6.1"
    mkdir -p p/old p/a/deep cache
    touch p/old/file p/a/deep/file
}

teardown() {
    [[ ${SBX_LAB-} == 1 ]] || return 0
    guest_teardown
}

# cow WHO ARG...
cow() {
    chown -R "$1:" .
    as "$1" env SBX_CACHE_DIR="$DISK/cache" sbx-run --cow p -C p --report "$REPORT" "${@:2}"
}

@test "folders are renamed and replaced, and the layer is gone afterwards" {
    for who in root lab; do
        run -0 cow $who sh -c "$REPLACE"'; mkdir -p "closed/$(seq -s / 99)"; chmod 0 closed'
        same "$output" ""
        same "$(jq -r '.changes[] | select(.path | endswith("file")) | .op + " " + .path' "$REPORT" |
            sort | xargs)" "added b/deep/file deleted a/deep/file deleted old/file"
        same "$(ls -A cache/scratch)" ""
    done
    [[ -e p/old/file ]]
}

@test "the next run removes the layer of one that was killed" {
    SBX_CACHE_DIR=$DISK/cache sbx-run --cow p sh -c 'touch p/made; sleep 300' 3>&- &
    wait_until compgen -G 'cache/scratch/*/0/upper/made'
    SBX_CACHE_DIR=$DISK/cache sbx-run --cow p true
    compgen -G 'cache/scratch/*/0/upper/made'
    kill -KILL $!
    wait $! || true
    swept() { cow root true && [[ ! $(ls -A cache/scratch) ]]; }
    wait_until swept
}

@test "--disk caps the layer, with a warning of what that costs" {
    run -1 cow lab --disk 1M sh -c 'head -c 2M /dev/zero >big'
    contains "$output" "cannot be renamed or replaced; use Linux 6.6, or leave out --disk"
    contains "$output" "No space left"
    cow lab --disk 4M sh -c 'head -c 2M /dev/zero >big'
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
        chmod 666 /dev/net/tun; "$@"' sh "${AS_LAB[@]}" sbx-run --net nat "${fetch[@]}" 3>&-
    contains "${lines[0]}" "cannot open /dev/net/tun"
    same "${lines[1]}" hello
}
