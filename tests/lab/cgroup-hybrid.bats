#!/usr/bin/env bats
# Pids and cpu on v1, in one hierarchy, beside memory on v2.
#
# shellcheck disable=SC2016

load cgroup

V1=/run/cgroup-v1

setup_file() {
    [[ ${SBX_LAB-} == 1 ]] || return 0
    mkdir "$V1"
    echo "-pids -cpu" >"$TOP/cgroup.subtree_control"
    wait_until mount -t cgroup -o pids,cpu,cpuacct none "$V1"
}

# A hierarchy outlives its mount while it has cgroups, even ones that are being freed.
back_on_v2() {
    mount -t cgroup -o pids,cpu,cpuacct none "$V1" && umount "$V1" && sleep 0.5 &&
        grep -qw pids "$TOP/cgroup.controllers"
}

teardown_file() {
    [[ ${SBX_LAB-} == 1 ]] || return 0
    umount "$V1"
    wait_until back_on_v2
    rmdir "$V1"
}

setup() {
    lab_setup
}

teardown() {
    [[ ${SBX_LAB-} == 1 ]] || return 0
    common_teardown
    remove_cgroups "$V1"/job "$V1"/shell-*
}

@test "one run has limits on both versions" {
    run -137 sbx-run -m 48M --pids 6 "${HOG[@]}"
    run -2 sbx-run -m 48M --pids 6 "${FORKS[@]}"
    contains "${output,,}" "cannot fork"
    nothing_left "$V1"
    nothing_left "$TOP"
}

@test "--cpus throttles on v1, and may exceed the caller's own share" {
    run -124 sbx-run --cpus 0.2 -t 4 --report "$REPORT" sh -c 'while :; do :; done'
    jq -e '.cpu_seconds > 0 and .cpu_seconds < 0.3 * .wall_seconds' "$REPORT"
    mkdir "$V1/job"
    echo 100000 >"$V1/job/cpu.cfs_quota_us"
    within "$V1/job" sbx-run --cpus 2 true
}

@test "a user on v1 gets 125 and a remedy that works" {
    need sudo
    run -125 as_lab sbx-run --cpus 1 true
    contains "$output" "v1 cgroup '$V1'"
    as_lab sh -c "$(remedy_in "$output") && sbx-run --cpus 1 true"
}
