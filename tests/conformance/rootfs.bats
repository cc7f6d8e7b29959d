# --rootfs, with a tree that holds only BusyBox.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load runner

make_tree() {
    need busybox
    TREE=$OUTSIDE/tree
    mkdir -p "$TREE"/{bin,etc}
    cp "$(command -v busybox)" "$TREE/bin"
    ldd "$TREE/bin/busybox" &>/dev/null && missing "busybox is not static"
    for applet in sh cat ls touch head wc id; do
        ln -s busybox "$TREE/bin/$applet"
    done
    echo made-up >"$TREE/etc/issue"
}

@test "the tree is the root, and the host's system folders are gone" {
    make_tree
    run -0 sandbox --rootfs "$TREE" sh -ec 'cat /etc/issue; test ! -e /usr; test ! -e /etc/os-release'
    same "$output" made-up
    run -127 sandbox --rootfs "$TREE" python3
}

@test "the tree is read-only, and gains nothing from a run" {
    make_tree
    before=$(find "$TREE" | sort)
    read_only --rootfs "$TREE" touch /bin/new
    read_only --rootfs "$TREE" --root touch /new
    sandbox --rootfs "$TREE" --tmpfs /etc/new --ro .:/data sh -c 'touch /etc/new/file'
    same "$(find "$TREE" | sort)" "$before"
}

@test "/dev, /proc, /tmp and HOME are supplied" {
    make_tree
    run -0 sandbox --rootfs "$TREE" sh -ec 'head -c 3 /dev/zero | wc -c; test -d /proc/self/fd
        touch /tmp/a /dev/shm/b ~/c'
    same "$output" 3
}

@test "the current folder and grants work as without it" {
    make_tree
    echo text >file
    same "$(sandbox --rootfs "$TREE" cat file)" text
    sandbox --rootfs "$TREE" -w touch new
    [[ -e new ]]
    prints_nothing --rootfs "$TREE" --hide /etc/issue cat /etc/issue
}

@test "links in the tree resolve inside it" {
    make_tree
    echo secret >"$OUTSIDE/file"
    ln -s /etc/issue "$TREE/absolute"
    ln -s ../file "$TREE/up"
    ln -s "$OUTSIDE/file" "$TREE/out"
    run -1 sandbox --rootfs "$TREE" sh -c 'cat /absolute /up /out 2>/dev/null'
    same "$output" made-up
}

@test "links at /dev, /proc and /tmp lead nowhere on the host" {
    make_tree
    mkdir "$OUTSIDE/target"
    for target in "$OUTSIDE/target" ../target /etc /; do
        for name in dev proc sys tmp run home; do
            ln -sfn "$target" "$TREE/$name"
        done
        run -0 sandbox --no-cwd --rootfs "$TREE" sh -ec 'test -c /dev/null; test -d /proc/self/fd
            touch /tmp/a ~/b; cat /etc/issue'
        same "$output" made-up
        same "$(ls -A "$OUTSIDE/target")" ""
    done
}

@test "the tree's own /dev and /proc are not used" {
    make_tree
    echo precious >"$OUTSIDE/file"
    mkdir -p "$TREE"/{dev,proc/self}
    ln -s "$OUTSIDE/file" "$TREE/dev/null"
    echo forged | tee "$TREE"/dev/{zero,extra} >"$TREE/proc/self/status"
    run -0 sandbox --rootfs "$TREE" sh -ec 'echo x >/dev/null; test -c /dev/zero; test ! -e /dev/extra
        cat /proc/self/status'
    lacks "$output" forged
    same "$(<"$OUTSIDE/file")" precious
}

@test "a destination behind a link in the tree stays inside" {
    make_tree
    mkdir "$OUTSIDE/target"
    ln -s "$OUTSIDE/target" "$TREE/data"
    touch file
    same "$(sandbox --rootfs "$TREE" --ro .:/data/new ls /data/new)" file
    same "$(ls -A "$OUTSIDE/target")" ""
}

@test "a resolv.conf link in the tree is not written through" {
    make_tree
    echo precious >"$OUTSIDE/file"
    ln -s "$OUTSIDE/file" "$TREE/etc/resolv.conf"
    run -0 sandbox --rootfs "$TREE" --net host sh -c 'cat /etc/resolv.conf; :'
    lacks "$output" precious
    same "$(<"$OUTSIDE/file")" precious
}

@test "a file is not a tree, and an empty tree has no command" {
    touch file
    refused file --rootfs file
    run -127 sandbox --rootfs "$OUTSIDE" sh
}
