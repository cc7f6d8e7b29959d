#!/usr/bin/env bats
# What sbx-check finds on cgroup v2, under AppArmor and with KVM.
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
    as lab sbx-check --require apparmor
}

@test "KVM is found for those who may open it, and the vm tier runs on it" {
    modprobe kvm-amd
    chown 0:0 /dev/kvm
    chmod 600 /dev/kvm
    run -1 as lab sbx-check --require kvm
    contains "$output" setfacl
    [[ -e $SBX_BUILD/guest/kernel ]] || missing "sbx-vm has no kernel: run ./setup --vm"
    SBX_VM_BOOT_TIMEOUT=200 SBX_RUNSC=/nowhere SBX_DENO=/nowhere run -0 sbx-check --json
    same "$(jq -c '[.features.kvm.available, .tiers.vm.accel]' <<<"$output")" '[true,"kvm"]'
}
