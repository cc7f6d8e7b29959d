#!/usr/bin/env bats
# sbx inside a container. Podman stands in for Docker, with a filter that denies what
# Docker's default one denies to a container without CAP_SYS_ADMIN.
#
# shellcheck disable=SC2016

load helpers

FLAGS=(--security-opt seccomp=unconfined --security-opt apparmor=unconfined
    --security-opt systempaths=unconfined)
USER_ID=4321

make_image() {
    mkdir -p "$1"/{usr,etc,root}
    mkdir -m 1777 "$1/tmp"
    ln -s usr/{bin,sbin,lib,lib64} "$1"
    printf '%s\n' root:x:0:0::/root:/bin/sh user:x:$USER_ID:$USER_ID::/tmp:/bin/sh >"$1/etc/passwd"
    printf '%s\n' root:x:0: user:x:$USER_ID: >"$1/etc/group"
    # Parts of the system that only root may read.
    mkdir -p "$1"/opt/closed
    echo open >"$1/opt/open"
    echo secret | tee "$1/opt/secret" >"$1/opt/closed/file"
    chmod go= "$1"/opt/{secret,closed}
}

# Podman's own AppArmor profile would have to be loaded for the whole host.
make_defaults() {
    local new_user=$((0x10000000))
    cat >"$1/seccomp.json" <<END
{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [
  {"names": ["clone"], "action": "SCMP_ACT_ERRNO", "args": [
    {"index": 0, "op": "SCMP_CMP_MASKED_EQ", "value": $new_user, "valueTwo": $new_user}]},
  {"names": ["clone3"], "action": "SCMP_ACT_ERRNO", "errnoRet": 38},
  {"names": ["unshare", "setns", "sethostname", "mount", "umount2", "pivot_root", "fsopen",
    "open_tree", "move_mount", "mount_setattr"], "action": "SCMP_ACT_ERRNO"}]}
END
    cat >"$1/containers.conf" <<END
[containers]
seccomp_profile = "$1/seccomp.json"
apparmor_profile = "unconfined"
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
label = false
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
lock_type = "file"
END
}

setup() {
    common_setup
    is_root || skip "only for root"
    unshare --mount --net true || skip "cannot make namespaces"
    ! grep -qs 1 /proc/sys/kernel/apparmor_restrict_unprivileged_userns ||
        skip "this host needs a profile loaded for the container"
    # Either way, no cgroup is made but beneath our own.
    if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
        RUNTIME=(--runtime crun --cgroups disabled)
    else
        RUNTIME=(--runtime runc --cgroups no-conmon --cgroup-parent .)
    fi
    need podman "${RUNTIME[1]}"
    umask 022
    make_image "$BATS_TEST_TMPDIR/image"
    make_defaults "$BATS_TEST_TMPDIR"
    install -D "$SBX_BUILD/sbx-run" "$BATS_TEST_TMPDIR/image/tools/sbx-run"
    chmod 755 .
}

teardown() {
    common_teardown
}

# container [OPTION]... -- COMMAND...: in the current folder. Podman's state stays in
# the test's folder and in a private /run.
container() {
    local options=() here=$BATS_TEST_TMPDIR
    while [[ $1 != -- ]]; do
        options+=("$1")
        shift
    done
    CONTAINERS_CONF=$here/containers.conf unshare --mount --net \
        sh -ec 'mount -n -t tmpfs none /run; exec "$@"' sh \
        podman --root "$here/storage" --runroot /run/storage --tmpdir /run/podman \
        --network-config-dir /run/networks --storage-driver vfs \
        run --rm --timeout $((60 * SBX_TIME_SCALE)) --network none "${RUNTIME[@]}" \
        --volume /usr:/usr:ro --volume "$PWD:/work" --workdir /work \
        --env PATH=/tools:/usr/bin "${options[@]}" --rootfs "$here/image" "${@:2}" 3>&-
}

# first_failure CAUSE [OPTION]...: sbx-run fails for CAUSE, and works with the flags it names.
first_failure() {
    local named
    run -125 container "${@:2}" -- sbx-run echo ran
    same "${#lines[@]}" 1
    contains "$output" "$1"
    contains "$output" "start the container with: ${FLAGS[*]}"
    read -r -a named <<<"${output##*with: }"
    run -0 container "${@:2}" "${named[@]}" -- sbx-run echo ran
    same "$output" ran
}

@test "where user namespaces are forbidden, the first failure names every flag" {
    first_failure "cannot create a user namespace"
    first_failure "cannot create a user namespace" --user user
}

@test "being the container's first process is not taken for being in a sandbox" {
    first_failure "this container forbids it" --security-opt no-new-privileges
    run -125 container "${FLAGS[@]}" -- sbx-run --ro /tools sbx-run true
    contains "$output" "a sandbox cannot be started inside another"
}

@test "with a masked /proc, the first failure names every flag" {
    first_failure "/proc are masked" --security-opt seccomp=unconfined
    first_failure "/proc are masked" --security-opt seccomp=unconfined --user user
}

@test "under Podman's own filter, the first failure names every flag" {
    sed -i /seccomp_profile/d "$BATS_TEST_TMPDIR/containers.conf"
    first_failure "this container forbids it"
}

@test "a root without the capabilities to map ids is told which to add" {
    first_failure "--cap-add SETUID" --cap-drop ALL
    first_failure "cannot map ids" --cap-drop ALL "${FLAGS[@]}"
}

@test "the container's root can write under -w, and the program gains nothing from it" {
    run -0 container "${FLAGS[@]}" -- cat /opt/secret /opt/closed/file
    run -0 container "${FLAGS[@]}" -- sbx-run -w sh -c '
        cat /opt/open /opt/secret /opt/closed/file
        echo made >made
        cp /bin/true setuid; chmod u+s setuid
        mknod device c 1 3
        test -w /proc/sys/kernel/core_pattern && echo writable
        grep CapEff /proc/self/status'
    contains "$output" open
    lacks "$output" $'secret\n'
    lacks "$output" writable
    contains "$output" $'CapEff:\t0000000000000000'
    same "$(stat -c %u:%g made)" 0:0
    [[ -f setuid && ! -u setuid && ! -e device ]]
}

@test "the container's root writes in another user's folder as that user" {
    chown $USER_ID:$USER_ID .
    container "${FLAGS[@]}" -- sbx-run -w touch made
    same "$(stat -c %u:%g made)" $USER_ID:$USER_ID
}

@test "an ordinary user in the container can write under -w, and only then" {
    chown $USER_ID:$USER_ID .
    run -1 container "${FLAGS[@]}" --user user -- sbx-run touch made
    contains "$output" "Read-only file system"
    container "${FLAGS[@]}" --user user -- sbx-run -w touch made
    same "$(stat -c %u:%g made)" $USER_ID:$USER_ID
}

@test "-m says how to get the limit, and --best-effort samples" {
    # Docker's systempaths=unconfined leaves the cgroups read-only. On cgroup v2 Podman's does not.
    local flags=(--security-opt seccomp=unconfined --security-opt 'unmask=/proc/*')
    run -125 container "${flags[@]}" -- sbx-run -m 64M echo ran
    contains "$output" "cannot enforce --memory"
    if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
        contains "$output" "--security-opt writable-cgroups=true"
    else
        contains "$output" "on the container itself"
    fi
    run -0 container "${flags[@]}" -- sbx-run -m 64M --best-effort echo ran
    same "$output" ran
}
