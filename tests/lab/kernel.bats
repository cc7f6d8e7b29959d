#!/usr/bin/env bats
# What a new kernel hides. Linux 6.1 has Landlock ABI 2, which knows neither sockets nor
# truncation, cannot id-map a tmpfs, and has one pid_max for the whole machine.
#
# shellcheck disable=SC2016

load guest

# Harmless if the cap does not hold.
FORKS=(sh -c 'for _ in 1 2 3 4 5 6 7 8 9 10 11 12; do sleep 100 & done; echo forked-all')

setup() {
    guest_setup
    [[ $(uname -r) == 6.1.* ]] || skip "written for Linux 6.1"
}

teardown() {
    [[ ${SBX_LAB-} == 1 ]] || return 0
    ! mountpoint -q "$DISK/d/sub" || umount "$DISK/d/sub"
    guest_teardown
}

# Python takes seconds to start here.
serve() {
    perl -MIO::Socket::UNIX -e 'umask 0;
        $s = IO::Socket::UNIX->new(Local => $ARGV[0], Listen => 9) or die; 1 while $s->accept' \
        "$1" 3>&- &
    wait_until test -S "$1"
}

CONNECT=(perl -MSocket -e 'socket S, AF_UNIX, SOCK_STREAM, 0;
    print connect(S, pack_sockaddr_un $ARGV[0]) ? "connected" : $!')

# without_cgroups root|lab COMMAND...
without_cgroups() {
    local become=()
    [[ $1 == root ]] || become=("${AS_LAB[@]}")
    unshare --mount sh -ec 'umount /sys/fs/cgroup; exec "$@"' sh "${become[@]}" "${@:2}"
}

# root_promises FOLDER
root_promises() {
    cd "$1" || return
    run -0 sbx-run -w sh -c '
        echo made >made
        cp /bin/true setuid; chmod u+s setuid || true
        mknod device c 1 3 || true
        head -c 1 /etc/shadow /proc/vmallocinfo /proc/slabinfo 2>/dev/null | grep -v "^==\|^$" &&
            echo broken: read
        echo x >/proc/sys/kernel/core_pattern && echo broken: sysctl
        chmod 666 /proc/version && echo broken: proc mode
        chmod 666 /dev/null && echo broken: device mode
        true'
    lacks "$output" broken
    same "$(stat -c %u:%g made)" 0:0
    [[ -f setuid && ! -u setuid && ! -e device ]]
    lacks "$(</proc/sys/kernel/core_pattern)" x
}

@test "a socket in a read-only folder is refused, and reachable under --rw" {
    mkdir d
    serve d/s
    for who in root lab; do
        rm -f "$REPORT"
        run -0 as $who sbx-run --report "$REPORT" --ro d "${CONNECT[@]}" d/s
        same "$output" "Connection refused"
        contains "$(tr -d ' \n' <"$REPORT")" '"sockets":true'
        run -0 as $who sbx-run --rw d "${CONNECT[@]}" d/s
        same "$output" connected
    done
}

@test "with a mount beneath a read-only folder, the report admits that sockets are open" {
    mkdir -p d/sub
    mount -t tmpfs none d/sub
    echo beneath >d/sub/file
    for who in root lab; do
        rm -f "$REPORT"
        run -1 as $who sbx-run --report "$REPORT" --ro d sh -c 'cat d/sub/file; touch d/sub/x'
        same "${lines[0]}" beneath
        contains "${lines[1]}" "Read-only file system"
        contains "$(tr -d ' \n' <"$REPORT")" '"sockets":false'
    done
}

@test "root's promises hold on ext4, where the program is a stranger to the host" {
    root_promises "$DISK"
    run -0 sbx-run -w awk '{ print $2; exit }' /proc/self/uid_map
    ((output > 65535))
}

@test "root's promises hold on tmpfs, where the program keeps root's uid" {
    root_promises "$RAM"
    run -0 sbx-run -w awk '{ print $2; exit }' /proc/self/uid_map
    same "$output" 0
}

@test "--pids holds without a cgroup, and leaves the machine's pid_max alone" {
    local before
    before=$(</proc/sys/kernel/pid_max)
    for who in root lab; do
        run -2 without_cgroups $who sbx-run --pids 6 "${FORKS[@]}"
        contains "$output" "Cannot fork"
        run -0 without_cgroups $who sbx-run --pids 20 "${FORKS[@]}"
    done
    same "$(</proc/sys/kernel/pid_max)" "$before"
}

@test "--pids needs a cgroup where RLIMIT_NPROC cannot count, and says so" {
    local before
    before=$(</proc/sys/kernel/pid_max)
    run -125 without_cgroups root sbx-run --rw "$RAM" --pids 6 "${FORKS[@]}"
    contains "$output" "cannot enforce --pids"
    run -125 without_cgroups lab sbx-run --root --pids 6 "${FORKS[@]}"
    contains "$output" "cannot enforce --pids"
    same "$(</proc/sys/kernel/pid_max)" "$before"

    run -2 sbx-run --rw "$RAM" --pids 6 "${FORKS[@]}"
    contains "$output" "Cannot fork"
}

@test "--root gives an ordinary user its subordinate ids" {
    chown lab: .
    as lab sbx-run -w --root sh -ec 'touch mine theirs; chown 7:8 theirs'
    same "$(stat -c %u:%g mine theirs)" $'1000:1000\n100006:100007'
    run -1 as lab sbx-run -w chown 7:8 mine
}

@test "an input file cannot be changed through /proc/self/fd/0" {
    local file probe='print scalar <STDIN>; truncate "/proc/self/fd/0", 0;
        sysopen F, "/proc/self/fd/0", 01000; open F, ">>", "/proc/self/fd/0" and print F "more"'
    for who in root lab; do
        for file in "$DISK/$who" "$RAM/$who"; do
            echo whole >"$file"
            chown $who: "$file"
            run -0 as $who sh -c '"$@" <"$0"' "$file" sbx-run --no-cwd perl -e "$probe"
            same "$output" whole
            same "$(<"$file")" whole
        done
    done
    as lab sh -c '"$@" <"$0"' "$file" perl -e "$probe"
    same "$(<"$file")" more
}
