# What only the gvisor tier does. The rest of it is in conformance/.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

export SBX_RUNNER='sbx-run --tier gvisor'
load conformance/runner

# The runsc that the jail's init of the sandbox that `start` started has executed.
runsc_pid() {
    pgrep -P "$(pgrep -d, -P "$RUNNER_PID")" -x runsc
}

# fake_runsc BODY [VERSION]: compiles a C program to stand for runsc. The jail has no shell.
fake_runsc() {
    need cc
    export SBX_RUNSC=$OUTSIDE/runsc
    mkdir -p "$OUTSIDE/gvisor-bin"
    cc -static -x c -o "$SBX_RUNSC" - <<END
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/xattr.h>
#include <unistd.h>
int main(int argc, char **argv) {
    if (!strcmp(argv[1], "--version")) return puts("runsc version ${2-release-20991231.0+sbx.2}") < 0;
    $1
}
END
}

@test "the command meets gVisor's kernel, and the report names the tier" {
    run -0 reported uname -r
    [[ $output != "$(uname -r)" ]]
    report_has '.tier == "gvisor" and .enforced.seccomp and (.enforced.landlock | not)'
    contains "$(sandbox --root dmesg)" gVisor
}

@test "ls and stat work, also without an environment and on links" {
    ln -s nowhere link
    run -0 sandbox env -i sh -c 'ls -l link /dev/ >/dev/null; stat -c %F link'
    same "$output" 'symbolic link'
    contains "$(sandbox cat /proc/mounts)" ' /tmp tmpfs'
}

@test "AddressSanitizer starts, and finds a fault" {
    need cc
    cc -fsanitize=address -o overflow -x c - <<<'
        int main(int argc, char **argv) { volatile char text[1]; return text[argc]; }'
    run -7 sandbox -e ASAN_OPTIONS=exitcode=7:symbolize=0 ./overflow
    contains "$output" stack-buffer-overflow
}

@test "runsc gets nothing of the caller's, and its own network unless the host's is granted" {
    SECRET=hunter2 start --name job -e SECRET sh -c "echo ready; sleep $LONG"
    same "$(sbx-ls -n -o name,tier | xargs)" "job gvisor"
    pid=$(runsc_pid)
    line=$(tr '\0' ' ' <"/proc/$pid/cmdline")
    contains "$line" --network=none
    lacks "$line" "$LONG"
    [[ $(readlink "/proc/$pid/ns/net") != "$(readlink /proc/self/ns/net)" ]]
    same "$(tr -d '\0' <"/proc/$pid/environ")" ''
    kill -KILL "$RUNNER_PID"
    finish 137
    wait_until not test -e "/proc/$pid/exe"
    start --net host sh -c "echo ready; sleep $LONG"
    contains "$(tr '\0' ' ' <"/proc/$(runsc_pid)/cmdline")" --network=host
}

@test "whoever takes over runsc finds the grants with their rights, and cannot change that" {
    echo secret >hidden
    fake_runsc '
        const char *work = "/guest/cached'"$PWD"'";
        char byte;
        if (chdir(work) < 0) return 1;
        printf("remount=%d ", !mount(0, work, 0, MS_REMOUNT | MS_BIND | MS_NOSUID | MS_NODEV, 0));
        printf("uncover=%d ", !umount2("hidden", MNT_DETACH));
        printf("read=%d ", read(open("hidden", O_RDONLY), &byte, 1) > 0);
        printf("host=%d ", !access("'"$OUTSIDE"'", F_OK) || !access("/etc/passwd", F_OK));
        printf("write=%d ", open("made", O_CREAT | O_WRONLY, 0644) >= 0);
        printf("xattr=%d\n", !setxattr("made", "user.a", "b", 1, 0));'
    refused 'remount=0 uncover=0 read=0 host=0 write=0 xattr=0' --hide hidden
    refused 'read=1 host=0 write=1 xattr=0' -w
}

@test "root in gVisor may mount, and read-only stays read-only" {
    run -0 sandbox --root sh -c 'mkdir /tmp/m; mount -t tmpfs none /tmp/m; grep -c /tmp/m /proc/mounts'
    run -32 sandbox mount -t tmpfs none /tmp
    # Init's own, writable mount of the jail.
    write='for fd in /proc/1/fd/*; do touch "$fd/live$PWD/made" 2>/dev/null; done; true'
    sandbox --root --rw "$OUTSIDE" sh -c "$write"
    [[ ! -e made ]]
    sandbox --root -w sh -c "$write"
    [[ -e made ]]
}

@test "sockets and FIFOs in a read-only folder are closed, even beneath a writable one" {
    mkdir kept
    serve kept/s
    mkfifo kept/fifo
    try='"$0" fetch kept/s; (: <>kept/fifo) 2>&1 | grep -o "Permission denied" || echo open'
    for option in --net=none --root --nested; do
        run -0 reported $option --ro "$TOOLS" sh -c "$try" "$TOOLS/greet.py"
        same "${lines[*]}" "ECONNREFUSED Permission denied"
        report_has .enforced.sockets
        run -0 sandbox $option --ro "$TOOLS" -w --ro kept sh -c "$try" "$TOOLS/greet.py"
        same "${lines[*]}" "ECONNREFUSED Permission denied"
        run -0 sandbox $option --ro "$TOOLS" -w sh -c "$try" "$TOOLS/greet.py"
        same "${lines[*]}" "hello open"
    done
}

@test "a socket is closed in a read-only folder with a mount beneath it, and in that mount" {
    need_mounts
    mkdir mounted
    serve s
    serve "$OUTSIDE/s"
    fetch() {
        with_mounts "mount --bind '$OUTSIDE' mounted" "${RUNNER[@]}" --report "$REPORT" \
            --ro "$TOOLS" "$@" sh -c '"$0" fetch s; "$0" fetch mounted/s; :' "$TOOLS/greet.py"
    }
    same "$(fetch | xargs)" "ECONNREFUSED ECONNREFUSED"
    report_has .enforced.sockets
    same "$(fetch -w | xargs)" "hello hello"
}

@test "root in gVisor finds a read-only folder's sockets and FIFOs closed on a writable mount too" {
    serve s
    mkfifo fifo
    # Init's own, writable mount of the jail.
    try='for fd in /proc/1/fd/*; do cd -P "$fd/live$1" 2>/dev/null && break; done || exit
        "$0" fetch s; (: <>fifo) 2>&1 | grep -o "Permission denied" || echo open'
    run -0 sandbox --root --ro "$TOOLS" --rw "$OUTSIDE" sh -c "$try" "$TOOLS/greet.py" "$PWD"
    same "${lines[*]}" "ECONNREFUSED Permission denied"
    run -0 sandbox --root --ro "$TOOLS" -w sh -c "$try" "$TOOLS/greet.py" "$PWD"
    same "${lines[*]}" "hello open"
}

@test "a granted socket stays the same one when a link takes its folder's place" {
    mkdir open kept
    serve open/s
    # This one refuses every client, so "hello" can only come from the other.
    python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("kept/s")'
    run -0 sandbox --ro "$TOOLS" -w --ro kept sh -ec '"$0" fetch open/s
        mv open moved; ln -s kept open; "$0" fetch moved/s' "$TOOLS/greet.py"
    same "${lines[*]}" "hello hello"
}

@test "listing a read-only folder does not open its FIFOs" {
    mkfifo fifo
    # This open succeeds only while the FIFO has a reader.
    has_reader() {
        perl -MFcntl -e 'sysopen F, "fifo", O_WRONLY | O_NONBLOCK or exit 1'
    }
    start sh -c 'ls -l && echo ready; until test -e go; do sleep 0.1; done'
    not has_reader
    touch go
    finish 0
    lacks "$output" "ls:"
    exec 5<>fifo
    has_reader
}

# With directfs only Linux refuses these, and only while gVisor's kernel has the jail's mounts.
@test "root in gVisor cannot move or remove what is protected, even if it was covered later" {
    git init --quiet .
    echo TOKEN=swordfish >.env
    start --root -w bash -c 'echo ready; until test -e go; do sleep 0.1; done
        umount -l .git .env
        for name in .git .env plain; do perl -e "rename shift, q(moved) or exit 1" $name; echo $?; done
        rm -f .env; echo $?'
    echo TOKEN=new >new
    mv new .env
    kernel=$(pgrep -P "$(runsc_pid)" -f '^runsc-sandbox')
    wait_until grep -qF "/held/cached$PWD/.env " "/proc/$kernel/mountinfo"
    touch plain go
    finish 0
    same "$(grep -x '[0-9]' <<<"$output" | xargs)" '1 1 0 1'
    same "$(<.env)" TOKEN=new
    [[ -e .git/HEAD ]]
}

@test "files keep their owner, inode and times, and git finds only what has changed" {
    git init --quiet .
    echo old | tee same edited >/dev/null
    touch -d '1 hour ago' same edited
    git add .
    # Root's program has another uid, unless it asks for its own.
    ! is_root || RUNNER+=(--root)
    format='%u %g %i %s %.9Y %.9Z'
    for grant in '--ro .' -w '--cow . --discard'; do
        # shellcheck disable=SC2086
        same "$(sandbox $grant stat -c "$format" same)" "$(stat -c "$format" same)"
    done
    # Unlike git status, this goes by the index alone, and reads no file.
    prints_nothing git diff-files --name-only
    echo new >edited
    same "$(sandbox -w git diff-files --name-only)" edited
}

@test "a change of mode that the host refuses fails in gVisor too" {
    install -m 644 /dev/null file
    run -1 sandbox -w chmod u+s file
    contains "$output" 'Operation not permitted'
    sandbox -w chmod u+x file
    same "$(stat -c %a file)" 744
}

@test "the command cannot end gVisor's init" {
    run -3 reported sh -c 'kill -KILL 1; kill -KILL -1; sleep 0.2; exit 3'
    report_has '.verdict == "exited"'
}

@test "a change that the host makes to a grant is seen during the run" {
    echo old >file
    start sh -c 'cat file; echo ready; until grep -q new file && test -e other; do sleep 0.1; done'
    echo new >file
    touch other
    finish 0
}

@test "a missing runsc is named, and PATH is not searched" {
    SBX_RUNSC=/nowhere refused "cannot use runsc '/nowhere', which SBX_RUNSC names"
    script bin/runsc "touch '$OUTSIDE/ran'"
    PATH=$PWD/bin:$PATH sandbox true
    [[ ! -e $OUTSIDE/ran ]]
}

@test "a runsc that is too old, or lacks the patches, is refused with the remedy" {
    for version in 0.0~20221219.0 release-20261202.0+sbx.2 VERSION_MISSING; do
        fake_runsc 'puts("started"); return 1;' $version
        refused "is gVisor $version, and sbx needs 20261203 or later"
        # This answer comes from the cache.
        refused './setup --gvisor'
    done
    for version in release-20991231.0 release-20991231.0+sbx; do
        fake_runsc 'puts("started"); return 1;' $version
        refused "lacks sbx's patches"
    done
    fake_runsc 'puts("started"); return 1;' release-20261203.0+sbx.2
    refused 'it last said: started'
}

@test "runsc finds the programs that came with it, and is refused without them" {
    fake_runsc 'puts(access("/gvisor/gvisor-bin/part", R_OK) ? "alone" : "accompanied"); return 1;'
    touch "$OUTSIDE/gvisor-bin/part"
    refused accompanied
    rm -r "$OUTSIDE/gvisor-bin"
    refused "cannot use '$OUTSIDE/gvisor-bin'"
}

@test "runsc gets systrap and directfs, and its last message is told" {
    fake_runsc 'for (int i = 1; i < argc; i++)
            if (strstr(argv[i], "--platform") || strstr(argv[i], "--directfs")) printf("%s ", argv[i]);
        puts("failed \033[2J"); return 1;'
    refused 'runsc ended with status 1'
    contains "$output" '--platform=systrap --directfs=true failed'
    lacks "$output" $'\033'
    run -125 /usr/bin/script -qec "${RUNNER[*]} true" /dev/null </dev/null
    contains "$output" '--directfs=true failed'
}

@test "systrap runs beside the listener of --cow, while folders are renamed" {
    mkdir -p folder{1..20}/inner
    run -0 sandbox --cow . --discard sh -c '
        for i in $(seq 60); do sleep 0.5 & done &
        for name in folder*; do perl -e "rename shift, shift or die" $name moved-$name; done
        wait; ls -d moved-*/inner | wc -l'
    same "$output" 20
}

@test "it runs within a sandbox that has a listener of its own" {
    run -0 bounded sbx-run --nested -w --ro "$SBX_BUILD" "$SBX_BUILD/sbx-run" --tier gvisor \
        --no-toolchains uname -r
    contains "$output" gvisor
}

@test "a runsc that hangs gives 125, and a timeout ends it too" {
    fake_runsc 'sleep(100);'
    SBX_GVISOR_BOOT_TIMEOUT=0.2 refused 'gVisor hung while it started'
    run -124 sandbox -t 0.3 true
    SBX_GVISOR_BOOT_TIMEOUT=soon refused SBX_GVISOR_BOOT_TIMEOUT
    was_prompt
}

@test "a dead gVisor gives 125 and the cause" {
    start sh -c "echo ready; sleep $LONG"
    kill -KILL "$(runsc_pid)"
    finish 125
    contains "$output" 'runsc was killed by SIGKILL'
    report_has '.verdict == "error"'
}

@test "what gVisor cannot honour is refused" {
    refused 'no security module' --apparmor x
    refused 'no security module' --selinux x
    refused 'a device or FIFO' --ro /dev/null:/null
    run -125 bash -c 'ulimit -f 100; exec "$@"' bash "${RUNNER[@]}" true
    contains "$output" 'ulimit -f'
}

@test "root: a grant that cannot be id-mapped is refused" {
    need_root
    need_mounts
    mounting="mount -t ramfs none '$OUTSIDE'"
    run -125 with_mounts "$mounting" "${RUNNER[@]}" --rw "$OUTSIDE" true
    contains "$output" 'run as an ordinary user'
    with_mounts "$mounting" "${RUNNER[@]}" true
}

@test "--seccomp filters the command's calls" {
    echo '{"defaultAction": "SCMP_ACT_ALLOW",
        "syscalls": [{"names": ["mkdir", "mkdirat"], "action": "SCMP_ACT_ERRNO"}]}' >profile.json
    run -1 sandbox --seccomp profile.json mkdir /tmp/d
    contains "$output" 'Operation not permitted'
    sandbox mkdir /tmp/d
}
