# Who the program is: --root, and what is promised when root is the caller.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load runner

@test "the program has the caller's uid, or 1000 for root" {
    expected=$EUID
    ! is_root || expected=1000
    same "$(sandbox id -u)" "$expected"
}

@test "--root is uid 0, and what it writes is the caller's" {
    run -0 sandbox --root -w sh -ec 'id -u; id -un; touch file ~/file /tmp/file; stat -c %u file'
    same "${lines[*]}" "0 root 0"
    same "$(stat -c %u:%g file)" "$(id -u):$(id -g)"
}

@test "--root passes file permissions, but not a read-only grant" {
    run -0 sandbox --root sh -ec 'echo text >/tmp/file; chmod 0 /tmp/file; cat /tmp/file'
    same "$output" text
    read_only --root touch file
    read_only --root touch "/usr/sbx-test-$LONG"
    run -1 sandbox --root sh -c 'mount -o remount,rw,bind "$PWD"; touch file'
    [[ ! -e file ]]
}

@test "--root leaves no setuid file, device or file capability" {
    run sandbox --root -w sh -c 'cp /bin/true a; chmod 6755 a; mknod b c 1 3; cp /bin/true c
        python3 -c "import os, struct
os.setxattr(\"c\", \"security.capability\", struct.pack(\"<5I\", 0x2000001, 128, 0, 0, 0))"'
    same "$(echo *)" "a c"
    same "$(find . -type f -perm /6000)" ""
    lacks "$(python3 -c 'import os; print(os.listxattr("c"))')" capability
}

@test "kernel settings cannot be opened for writing" {
    for option in --no-cwd --root; do
        run -0 sandbox $option python3 -c 'import os
for name in ("sys/kernel/core_pattern", "sys/vm/swappiness", "sys/kernel/hostname", "sysrq-trigger"):
    try:
        if os.fstat(os.open("/proc/" + name, os.O_WRONLY)).st_rdev == 0:
            print(name)
    except OSError:
        pass'
        same "$output" ""
    done
}

@test "root: with --root, other ids can be used in private space" {
    need_root
    run -0 sandbox --root sh -ec 'touch /tmp/file; chown 12:34 /tmp/file; stat -c %u:%g /tmp/file
        setpriv --reuid 12 --regid 34 --clear-groups id -u'
    same "${lines[*]}" "12:34 12"
}

@test "root: system files that only root or its groups may read are closed" {
    need_root
    need_mounts
    files='mount -t tmpfs -o mode=755 none /usr/share/misc; cd /usr/share/misc
        for mode in 600 640 644; do echo $mode >$mode; chmod $mode $mode; done
        echo group >group; chown 1:42 group; chmod 640 group'
    for option in --no-toolchains --root --ro=/usr; do
        run -1 with_mounts "$files" setpriv --groups 0,42 "${RUNNER[@]}" $option \
            sh -c 'cat /usr/share/misc/* 2>/dev/null'
        same "$output" 644
    done
}

@test "root: granting /etc or being in it does not open its closed files" {
    need_root
    [[ -e /etc/shadow ]] || skip "no /etc/shadow"
    check='test -e /etc/shadow && test -r /etc/passwd && ! test -r /etc/shadow'
    sandbox --ro /etc sh -c "$check"
    sandbox --ro / sh -c "$check"
    cd /etc
    sandbox sh -c '! test -r /etc/shadow'
}

@test "root: in another user's folder, what is written is that user's" {
    need_root
    chown 4321:8765 .
    chmod 700 .
    sandbox -w sh -ec 'mkdir d; touch d/file'
    same "$(stat -c %u:%g d d/file | sort -u)" 4321:8765
}

@test "root: in a world-writable folder, what is written is root's" {
    need_root
    chown 4321:8765 .
    chmod 1777 .
    sandbox -w touch file
    same "$(stat -c %u:%g file)" 0:0
}

@test "root: no setgid file can be left" {
    need_root
    run sandbox -w sh -c 'touch file; chmod 2755 file; mkdir folder; chmod g+s folder'
    same "$(stat -c %a file folder | xargs)" "644 755"
}

@test "root: no device can be left, not even the one that takes no privilege" {
    need_root
    run sandbox --root -w sh -c 'mknod null c 1 3; mknod whiteout c 0 0; touch file'
    same "$(ls)" file
}

@test "root: a device in a granted folder cannot be opened" {
    need_root
    mknod -m 666 zero c 1 5 && head -c 1 zero >/dev/null || skip "cannot make a device here"
    run -1 sandbox head -c 1 zero
    run -1 sandbox -w head -c 1 zero
}

# on_ramfs SCRIPT: runs the sh SCRIPT in a folder that cannot be id-mapped. Of the two
# closed files, one has a mount beside it and so must be covered, and one can be overlaid.
on_ramfs() {
    need_root
    need_mounts
    ! in_gvisor || skip "gVisor is refused there: see ../gvisor.bats"
    run with_mounts "mount -t ramfs -o mode=700 none '$OUTSIDE'; cd '$OUTSIDE'
        mount -t tmpfs -o mode=755 none /usr/share/misc; umask 077; echo secret >/usr/share/misc/closed
        mkdir -m 755 /usr/share/misc/sub; mount -t tmpfs -o mode=755 none /usr/share/misc/sub
        echo secret >/usr/share/misc/sub/closed
        echo text >private; umask 022" env R="${RUNNER[*]}" TOOLS="$TOOLS" sh -c "$1"
}

@test "root: without id-mapping, grants can be read and written" {
    on_ramfs '$R cat private; $R -w sh -c "mkdir d; touch d/file"; stat -c %u:%g d/file'
    same "$output" $'text\n0:0'
}

@test "root: without id-mapping, the program still gains nothing" {
    on_ramfs 'for option in -w "-w --root"; do
        $R $option sh -c "cat /usr/share/misc/closed /usr/share/misc/sub/closed
            touch ran a; chmod 6755 a; mknod b c 1 3
            test -w /proc/sys/kernel/core_pattern && echo writable" 2>/dev/null
        rm ran; find . -perm /6000 -o -type c
        $R $option --ro "$TOOLS" --pids 10 "$TOOLS/consume.py" processes 50; done'
    same "$output" $'9\n9'
}

@test "root: without id-mapping, git trusts a repository in the current folder" {
    need git
    on_ramfs 'umask 022; git init -q open; cd open; touch new; $R git status --short'
    same "$output" "?? new"
}

@test "root: without id-mapping, writing in another user's folder works or is refused" {
    on_ramfs 'chown 4321:8765 .; $R -w touch file 2>/dev/null; echo $? $(stat -c %u:%g file 2>/dev/null)'
    [[ $output == "0 4321:8765" || $output == 125 ]]
}

@test "root: in a team's setgid folder, folders can be changed but no setuid file made" {
    need_root
    chgrp 4321 .
    chmod 2775 .
    sandbox -w sh -ec 'mkdir sub; chmod g+w sub; cp -a sub copy; cp /bin/true file'
    same "$(stat -c %a:%u:%g sub)" 2775:0:4321
    sandbox -w sh -c 'chmod u+s file; :'
    [[ ! -u file ]]
    run -1 sandbox -w chgrp 0 file
}

@test "root: with --root, ids in another user's folder keep their numbers" {
    need_root
    chown 4321:4321 .
    sandbox --root -w sh -ec 'touch own other; chown 33:33 other'
    same "$(stat -c %u:%g own other | xargs)" "4321:4321 33:33"
}

@test "root: a home folder of another user gets no cache folder of root's" {
    need_root
    chown 4321:4321 .
    HOME=$PWD SBX_CACHE_DIR='' XDG_CACHE_HOME='' sandbox -w true
    same "$(stat -c %u .cache)" 4321
}
