#!/usr/bin/env bats
# The process tier's filter on the real kernel, and --seccomp. unit/filter.c has the details
# of the built-in rules.
#
# shellcheck disable=SC2016,SC2154

load helpers

PODMAN_PROFILE=/usr/share/containers/seccomp.json
MKDIR='"names": ["mkdir", "mkdirat"]'

setup() {
    common_setup
}

teardown() {
    common_teardown
}

# attempt EXPRESSION [OPTION]...: evaluates Python in a sandbox, and prints "ok" or the errno.
attempt() {
    sbx-run "${@:2}" python3 -c '
import ctypes, errno, os, socket, sys
libc = ctypes.CDLL(None, use_errno=True)
try:
    print(errno.errorcode[ctypes.get_errno()] if eval(sys.argv[1]) == -1 else "ok")
except OSError as error:
    print(errno.errorcode[error.errno])' "$1"
}

# allow_but ENTRIES: writes p.json, a profile that allows whatever ENTRIES do not name.
allow_but() {
    printf '{"defaultAction": "SCMP_ACT_ALLOW",\n "syscalls": [\n%s]}\n' "$1" >p.json
}

# mkdir_gives RESULT KEYS: KEYS complete the profile's one entry, which names mkdir.
mkdir_gives() {
    allow_but "{$MKDIR, \"action\": \"SCMP_ACT_ERRNO\", $2}"
    same "$(attempt 'os.mkdir("/tmp/d")' --seccomp p.json)" "$1" || fail "with $2"
}

# refused TEXT: p.json stops the run.
refused() {
    run -125 sbx-run --seccomp p.json echo the-program-ran
    contains "$output" "p.json: $1"
    lacks "$output" the-program-ran
}

@test "the built-in filter denies what a permissive profile allows" {
    need python3
    allow_but ""
    same "$(attempt 'libc.personality(0x400000)')" EPERM
    same "$(attempt 'libc.personality(0x400000)' --seccomp p.json)" ok
    same "$(attempt 'socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 16)')" EAFNOSUPPORT
    same "$(attempt 'socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 16)' --seccomp p.json)" ok
    # clone3, with too short an argument to start anything.
    same "$(attempt 'libc.syscall(435, 0, 0)')" ENOSYS
    same "$(attempt 'libc.syscall(435, 0, 0)' --seccomp p.json)" EINVAL
}

@test "no profile lifts the ban on typing into a terminal" {
    need python3
    allow_but ""
    # TIOCSTI and TIOCGWINSZ, on no descriptor: only the second reaches the kernel.
    same "$(attempt 'libc.ioctl(-1, 0x5412, 0)' --seccomp p.json)" EPERM
    same "$(attempt 'libc.ioctl(-1, 0x5413, 0)' --seccomp p.json)" EBADF
}

@test "no profile allows a setuid file in a writable host folder" {
    allow_but ""
    touch file
    run -1 sbx-run -w chmod u+s file
    run -1 sbx-run -w --seccomp p.json chmod u+s file
    [[ ! -u file ]]
    sbx-run -w --seccomp p.json chmod u+x file
    [[ -x file ]]
}

@test "a call through the x32 ABI ends the program" {
    need python3
    allow_but ""
    run -159 attempt 'libc.syscall(0x40000000 | 39)'
    run -159 attempt 'libc.syscall(0x40000000 | 39)' --seccomp p.json
}

@test "a compiler, a sanitizer and a debugger work" {
    need cc gdb
    echo 'int main(void) { return 7; }' >seven.c
    run -7 sbx-run sh -c 'cc -fsanitize=address,undefined -o /tmp/seven seven.c && /tmp/seven'
    cc -g -o seven seven.c
    run -0 sbx-run gdb -q -batch -ex 'break main' -ex run -ex continue ./seven
    contains "$output" "Breakpoint 1, main"
    contains "$output" "exited with code 07"
    lacks "$output" "Error disabling address space randomization"
}

@test "strace works, with a filter of its own and with injected faults" {
    need strace
    run -0 sbx-run strace -f --seccomp-bpf -e trace=uname uname
    contains "$output" 'sysname="Linux"'
    run -1 sbx-run strace -e trace=uname -e inject=uname:error=EIO uname
    contains "$output" INJECTED
}

@test "Podman's profile runs ordinary work" {
    need python3
    [[ -e $PODMAN_PROFILE ]] || missing "Podman's profile is not installed"
    same "$(attempt '__import__("threading").Thread().start()' --seccomp $PODMAN_PROFILE)" ok
    same "$(attempt 'socket.socket(16, socket.SOCK_RAW, 0)' --seccomp $PODMAN_PROFILE)" ok
    same "$(attempt 'socket.socket(16, socket.SOCK_RAW, 9)' --seccomp $PODMAN_PROFILE)" EINVAL
}

@test "a profile chooses the errno, by number or by name" {
    need python3
    mkdir_gives EPERM '"args": null, "comment": "", "includes": {}'
    mkdir_gives ENOSPC '"errnoRet": 28'
    mkdir_gives EROFS '"errno": "EROFS"'
    mkdir_gives EROFS '"errnoRet": 28, "errno": "30"'
}

@test "a profile can kill, and can name a single call" {
    allow_but '{"name": "uname", "action": "SCMP_ACT_KILL_PROCESS"}'
    run -159 sbx-run --seccomp p.json uname
    sbx-run --seccomp p.json true
}

@test "includes and excludes select entries" {
    need python3
    mkdir_gives EPERM '"includes": {"arches": ["amd64", "arm64"], "minKernel": "4.8"}'
    mkdir_gives ok '"includes": {"arches": ["s390x"]}'
    mkdir_gives ok '"includes": {"minKernel": "100.0"}'
    mkdir_gives ok '"includes": {"caps": ["CAP_SYS_ADMIN"]}'
    mkdir_gives EPERM '"excludes": {"caps": ["CAP_SYS_ADMIN"], "minKernel": "100.0"}'
    mkdir_gives ok '"excludes": {"caps": ["CAP_SYS_ADMIN"], "minKernel": "4.8"}'
}

@test "conditions on different arguments must all hold, and on one argument any" {
    need python3
    local socket='"name": "socket", "action": "SCMP_ACT_ERRNO"'
    local unix='{"index": 0, "value": 1, "op": "SCMP_CMP_EQ"}'
    local inet='{"index": 0, "value": 2, "op": "SCMP_CMP_EQ"}'
    local datagram='{"index": 1, "value": 15, "valueTwo": 2, "op": "SCMP_CMP_MASKED_EQ"}'

    allow_but "{$socket, \"args\": [$unix, $datagram]}"
    same "$(attempt 'socket.socket(1, 2)' --seccomp p.json)" EPERM
    same "$(attempt 'socket.socket(1, 1), socket.socket(2, 2)' --seccomp p.json)" ok
    allow_but "{$socket, \"args\": [$unix, $inet]}"
    same "$(attempt 'socket.socket(1, 1)' --seccomp p.json)" EPERM
    same "$(attempt 'socket.socket(2, 1)' --seccomp p.json)" EPERM
    same "$(attempt 'socket.socket(16, 3)' --seccomp p.json)" ok
}

@test "rules on one call keep to their own arguments, and the strictest holds" {
    need python3
    local copy='"name": "dup3", "action": "SCMP_ACT_ERRNO"'
    local low='{"value": 9, "op": "SCMP_CMP_LE"}' high='{"value": 40, "op": "SCMP_CMP_GT"}'
    local onto='{"index": 1, "value": 50, "op": "SCMP_CMP_EQ"}'

    allow_but "{$copy, \"args\": [$onto, $low]}, {$copy, \"errno\": \"EDOM\", \"args\": [$high]}"
    same "$(attempt 'libc.dup3(1, 50, 0)' --seccomp p.json)" EPERM
    same "$(attempt 'libc.dup3(41, 60, 0)' --seccomp p.json)" EDOM
    same "$(attempt 'libc.dup3(1, 60, 0)' --seccomp p.json)" ok
    allow_but "{\"name\": \"dup3\", \"action\": \"SCMP_ACT_LOG\", \"args\": [$low]},
        {$copy, \"args\": [$onto]}"
    same "$(attempt 'libc.dup3(1, 50, 0)' --seccomp p.json)" EPERM
    same "$(attempt 'libc.dup3(1, 60, 0)' --seccomp p.json)" ok
}

@test "a denial appended to an allow-list holds, and newer calls get ENOSYS" {
    need python3 jq
    [[ -e $PODMAN_PROFILE ]] || missing "Podman's profile is not installed"
    jq "del(.defaultErrno, .defaultErrnoRet) |
        .syscalls += [{$MKDIR, action: \"SCMP_ACT_ERRNO\"}]" $PODMAN_PROFILE >p.json
    same "$(attempt 'os.mkdir("/tmp/d")' --seccomp $PODMAN_PROFILE)" ok
    same "$(attempt 'os.mkdir("/tmp/d")' --seccomp p.json)" EPERM
    same "$(attempt 'libc.syscall(1000)' --seccomp p.json)" ENOSYS
}

@test "a denial that another rule would cancel is refused" {
    allow_but '{"name": "socket", "action": "SCMP_ACT_LOG"},
        {"name": "socket", "action": "SCMP_ACT_ERRNO", "args": [{"value": 2, "op": "SCMP_CMP_EQ"}]}'
    refused "line 4: 'name': this rule for 'socket' would have no effect, since line 3"
}

@test "an unknown call is skipped, unless that would allow it" {
    allow_but '{"names": ["no_such_call"], "action": "SCMP_ACT_LOG"},
        {"names": ["socketcall", "listns"], "action": "SCMP_ACT_ERRNO"}'
    sbx-run --seccomp p.json true
    allow_but '{"names": ["mkdri"], "action": "SCMP_ACT_ERRNO"}'
    refused "line 3: cannot deny the unknown system call 'mkdri'"
}

@test "flags are taken, and listeners are refused" {
    echo '{"defaultAction": "SCMP_ACT_ALLOW", "architectures": ["SCMP_ARCH_X86_64"], "flags": [
        "SECCOMP_FILTER_FLAG_LOG", "SECCOMP_FILTER_FLAG_SPEC_ALLOW", "SECCOMP_FILTER_FLAG_TSYNC"],
        "syscalls": [{"name": "uname", "action": "SCMP_ACT_TRAP"}]}' >p.json
    run -159 sbx-run --seccomp p.json uname
    allow_but "{$MKDIR, \"action\": \"SCMP_ACT_NOTIFY\"}"
    refused "line 3: 'action': 'SCMP_ACT_NOTIFY' needs a seccomp listener"
    echo '{"defaultAction": "SCMP_ACT_ALLOW", "listenerPath": "agent"}' >p.json
    refused "line 1: 'listenerPath'"
}

@test "an empty or misspelt profile is an error" {
    : >p.json
    refused "line 1"
    echo '{}' >p.json
    refused "line 1: 'defaultAction' is missing"
    echo '[]' >p.json
    refused "line 1: expected an object"
    echo '{"defaultAction": "SCMP_ACT_ALLOW", "syscals": []}' >p.json
    refused "line 1: unknown key 'syscals'; did you mean 'syscalls'?"
    allow_but '{"action": "SCMP_ACT_ERRNO"}'
    refused "line 3: 'names' is missing"
    allow_but '{"names": "mkdir", "action": "SCMP_ACT_ERRNO"}'
    refused "line 3: 'names': expected a list"
    allow_but "{$MKDIR, \"action\": \"SCMP_ACT_ERNO\"}"
    refused "line 3: 'action': unknown action 'SCMP_ACT_ERNO'; did you mean 'SCMP_ACT_ERRNO'?"
    allow_but "{$MKDIR, \"action\": \"SCMP_ACT_ERRNO\", \"includes\": {\"arches\": [\"x86_64\"]}}"
    refused "line 3: unknown architecture 'x86_64'"
    allow_but "{$MKDIR, \"action\": \"SCMP_ACT_ERRNO\", \"args\": [{\"index\": 6, \"op\": \"x\"}]}"
    refused "line 3: 'index': expected a whole number from 0 to 5"
}

@test "a profile with a byte-order mark and CRLF reads the same" {
    allow_but '{"name": "uname", "action": "SCMP_ACT_KILL"}'
    sed -i '1s/^/\xef\xbb\xbf/; s/$/\r/' p.json
    run -159 sbx-run --seccomp p.json uname
}

@test "a profile with too many conditions is refused" {
    allow_but "{\"name\": \"ioctl\", \"action\": \"SCMP_ACT_ERRNO\", \"args\": [
        $(seq -s , -f '{"index": 1, "value": %g, "op": "SCMP_CMP_EQ"}' 257)]}"
    refused "line 3: 'name': more than 256 conditions in 'args'"
    allow_but "{\"name\": \"dup3\", \"action\": \"SCMP_ACT_ERRNO\", \"args\": [
        $(seq -s , -f '{"value": 511, "valueTwo": %g, "op": "SCMP_CMP_MASKED_EQ"}' 256)]}"
    sbx-run --seccomp p.json true
}

@test "performance events and keys are denied, unless a profile allows them" {
    need python3
    allow_but ""
    # With these arguments the kernel makes nothing.
    for call in perf_event_open add_key request_key; do
        number="ctypes.CDLL('libseccomp.so.2').seccomp_syscall_resolve_name(b'$call')"
        same "$(attempt "libc.syscall($number, None, 0, 0, 0, -1)")" EPERM
        run -0 attempt "libc.syscall($number, None, 0, 0, 0, -1)" --seccomp p.json
        [[ $output == @(EFAULT|EINVAL|ENOSYS) ]]
    done
}
