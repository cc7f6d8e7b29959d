#!/usr/bin/env bats
# What sbx-check finds on cgroup v2 and under AppArmor.
# shellcheck disable=SC2016,SC2154

load guest

GROUP=/sys/fs/cgroup/check-test

setup() {
    guest_setup
    export SBX_CHECK_TIMEOUT=200
}

teardown() {
    [[ ${SBX_LAB-} == 1 ]] || return 0
    guest_teardown
    [[ ! -d $GROUP ]] || wait_until find "$GROUP" -depth -type d -delete
    printf powerless >/sys/kernel/security/apparmor/.remove 2>/dev/null || true
}

# in_group SCRIPT: as lab, in $GROUP.
in_group() {
    sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$GROUP" "${AS_LAB[@]}" sh -c "$1"
}

@test "controllers work once they are delegated, and the caller's cgroup is left as it was" {
    echo +memory +cpu +pids +io >/sys/fs/cgroup/cgroup.subtree_control
    mkdir "$GROUP"
    run -1 in_group 'sbx-check --require cgroup_memory'
    contains "$output" 'not delegated'
    follow "$output"
    run -0 in_group 'sbx-check --require cgroup_memory,cgroup_cpu,cgroup_pids,cgroup_io &&
        cat /proc/$$/cgroup'
    same "$output" 0::/check-test
    same "$(find "$GROUP" -mindepth 1 -type d)$(<"$GROUP/cgroup.subtree_control")" ''
}

@test "AppArmor is found, and so is a profile that makes user namespaces useless" {
    as lab sbx-check --require apparmor,user_namespaces,overlayfs,landlock
    run -1 sbx-check --require selinux
    apparmor_parser --replace --skip-cache <<<'profile powerless /**/sbx-check {
        file, signal, unix, network, ptrace, deny capability, }'
    run -1 as lab sbx-check --require user_namespaces
    contains "$output" 'user_namespaces is not available'
    run -1 as lab sbx-check --require apparmor
    contains "$output" "profile 'powerless'"
}
