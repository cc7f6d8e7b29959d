#!/usr/bin/env bats
# --selinux, in a guest booted with `--append security=selinux`.
# A policy cannot be unloaded, so the test that needs none comes first.

load guest

setup() {
    guest_setup
    [[ -e /sys/fs/selinux/enforce ]] || skip "needs security=selinux"
}

teardown() {
    [[ ${SBX_LAB-} != 1 ]] || guest_teardown
}

load_policy() {
    need secilc
    secilc --output "$RAM/policy" --filecontext /dev/null "$BATS_TEST_DIRNAME/selinux.cil"
    # The kernel wants it in one write.
    dd if="$RAM/policy" of=/sys/fs/selinux/load bs=1M status=none
    echo 1 >/sys/fs/selinux/enforce
}

@test "without a policy --selinux is refused, and so is --apparmor" {
    for who in root lab; do
        run -125 as $who sbx-run --selinux u:r:box_t echo ran
        contains "$output" "has no policy"
    done
    run -125 sbx-run --apparmor unconfined echo ran
    contains "$output" "AppArmor is not enabled"
    sbx-run true
    run -1 sbx-check --require selinux
}

@test "--selinux labels the program and its children, and the policy binds them" {
    load_policy
    sbx-check --require selinux
    local probe='tr "\0" "\n" </proc/self/attr/current; mkdir /tmp/d'
    for who in root lab; do
        run -0 as $who sbx-run sh -c "$probe"
        same "$output" u:r:host_t
        run -1 as $who sbx-run --selinux u:r:box_t sh -c "$probe"
        same "${lines[0]}" u:r:box_t
        contains "${lines[1]}" "Permission denied"
    done
}

@test "a label that the policy lacks, or bars, never runs the program" {
    load_policy
    for label in u:r:absent_t box_t $'\n'; do
        run -125 sbx-run --selinux "$label" echo ran
        contains "$output" "is not valid in the loaded policy"
    done
    run -126 sbx-run --selinux u:r:barred_t echo ran
    contains "$output" "cannot run 'echo'"
}
