#!/usr/bin/env bats
# --apparmor, and hosts that restrict user namespaces.
#
# shellcheck disable=SC2016

load guest

setup() {
    guest_setup
    PROFILES=()
    USERNS=$(sysctl kernel.unprivileged_userns_clone user.max_{user,net}_namespaces)
}

teardown() {
    [[ ${SBX_LAB-} == 1 ]] || return 0
    local name
    for name in "${PROFILES[@]}"; do
        printf %s "$name" >/sys/kernel/security/apparmor/.remove || true
    done
    rm -f /etc/apparmor.d/sbx{,-build}
    sysctl -q -p - <<<"$USERNS"
    guest_teardown
}

# load_profile NAME ATTACHMENT RULES
load_profile() {
    PROFILES+=("$1")
    apparmor_parser --replace --skip-cache <<<"profile $1 $2 flags=(attach_disconnected) {
        file, signal, unix, network, ptrace, $3 }"
}

# Ubuntu's kernel moves the maker of a user namespace to a profile that denies capabilities.
# Debian's does not, so here such a profile holds sbx-run from its start, unless one with
# a closer attachment is loaded.
restrict_like_ubuntu() {
    load_profile unprivileged_userns '/**/sbx-run' 'deny capability,'
}

# on_ubuntu COMMAND...: as lab, with Ubuntu's sysctl in view. The second procfs keeps the
# kernel from taking the first for a masked one.
on_ubuntu() {
    unshare --mount sh -ec '
        mount -t proc proc /mnt
        mount -t tmpfs none /proc/sys/kernel
        echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
        exec "$@"' sh "${AS_LAB[@]}" "$@"
}

# Debian 12's parser is older than the two lines about user namespaces.
shim_parser() {
    mkdir "$RAM/bin"
    cat >"$RAM/bin/apparmor_parser" <<'END'
#!/bin/sh
sed -e '/^abi </d' -e '/^ *userns,$/d' "$2" | /usr/sbin/apparmor_parser --skip-cache "$1"
END
    chmod +x "$RAM/bin/apparmor_parser"
    PATH=$RAM/bin:$PATH
}

# place_build FOLDER: sbx-run and its profile, as make would leave them there.
place_build() {
    mkdir "$1"
    cp "$SBX_BUILD/sbx-run" "$1"
    "$SBX_SOURCE/apparmor/fill.sh" sbx-build "$1" sbx-run sbx-ls \
        <"$SBX_SOURCE/apparmor/sbx.apparmor.in" >"$1/sbx.apparmor"
    PROFILES+=(sbx-build)
}

@test "--apparmor confines the program and its children" {
    echo open >open
    echo secret >secret
    load_profile picky '' "deny $DISK/secret r,"
    for who in root lab; do
        run -0 as $who sbx-run cat secret
        same "$output" secret
        run -1 as $who sbx-run --apparmor picky sh -c 'cat /proc/self/attr/current - secret' <open
        same "$output" $'picky (enforce)\nopen\ncat: secret: Permission denied'
    done
}

@test "--apparmor with a profile that is not loaded stops the run" {
    for who in root lab; do
        run -125 as $who sbx-run --apparmor absent echo ran
        contains "$output" "the AppArmor profile 'absent' is not loaded"
        same "${#lines[@]}" 1
    done
}

@test "--selinux is refused where AppArmor is the security module" {
    run -125 sbx-run --selinux u:r:t echo ran
    contains "$output" "SELinux is not enabled"
}

@test "Ubuntu's restriction: the printed command loads a profile for just that build folder" {
    local build=$DISK/$'it\'s "a" b*?[1]{x,y}@{HOME}^#|&é'
    local other=${build/\*\?/zz}
    place_build "$build"
    mkdir "$other"
    cp "$SBX_BUILD/sbx-run" "$other"
    restrict_like_ubuntu
    shim_parser

    run -125 on_ubuntu "$build/sbx-run" echo ran
    contains "$output" "AppArmor restricts user namespaces"
    same "${#lines[@]}" 1
    follow "$output"
    run -0 on_ubuntu "$build/sbx-run" cat /proc/self/attr/current
    same "$output" "sbx-build (unconfined)"
    run -125 on_ubuntu "$other/sbx-run" echo ran
    contains "$output" "/share/sbx/sbx.apparmor /etc/apparmor.d/sbx "
}

@test "under the shipped profile --apparmor works, and the program gets no user namespace" {
    place_build "$DISK/build"
    shim_parser
    apparmor_parser -r build/sbx.apparmor
    PATH=${PATH#*:} load_profile picky '' ''

    run -0 as lab build/sbx-run --apparmor picky cat /proc/self/attr/current
    same "$output" "picky (enforce)"
    as lab unshare --user true
    run -1 as lab build/sbx-run unshare --user true
    contains "$output" "Operation not permitted"
}

@test "in a container on Ubuntu, the remedy names the profile in place of 'unconfined'" {
    place_build "$DISK/build"
    restrict_like_ubuntu
    touch /run/.containerenv
    run on_ubuntu build/sbx-run true
    rm /run/.containerenv
    same "$status" 125
    contains "$output" "copy $DISK/build/sbx.apparmor to /etc/apparmor.d/sbx-build on the host"
    contains "$output" "--security-opt apparmor=sbx-build "
}

@test "kernel.unprivileged_userns_clone=0: the printed command works" {
    sysctl -q kernel.unprivileged_userns_clone=0
    sbx-run true
    run -125 as lab sbx-run echo ran
    follow "$output"
    as lab sbx-run true
}

@test "a limit of 0 on namespaces: the printed command raises each" {
    sysctl -q user.max_user_namespaces=0
    run -125 sbx-run echo ran
    contains "$output" "sysctl -w user.max_user_namespaces="
    sysctl -q user.max_net_namespaces=0
    run -125 as lab sbx-run echo ran
    follow "$output"
    as lab sbx-run true
    sbx-run true
}
