# The rows for sbx-oci: `true` in BusyBox, with the configuration that runc makes.
# shellcheck shell=bash disable=SC2154 # run sets the shared variables

# change_bundle FILTER
change_bundle() {
    jq "$1" "$bundle/config.json" >"$bundle/new.json"
    mv "$bundle/new.json" "$bundle/config.json"
}

# runtime_line RUNTIME [OPTION]...
runtime_line() {
    words "$@" --root "$out/$1" run --bundle "$bundle" "sbx-bench-$$"
}

# crun refuses hybrid cgroups even when it is to make none, so it is shown only v1's, or v2's.
compare_with_crun() {
    local off=(--cgroup-manager disabled) as=("${as[@]}")
    change_bundle 'del(.linux.resources, .linux.cgroupsPath)'
    if [[ -d /sys/fs/cgroup/unified ]] && ((EUID != 0)); then
        record_skip 'sbx-oci run, no cgroups' 'crun refuses hybrid cgroups'
        return
    elif [[ -d /sys/fs/cgroup/unified ]]; then
        # shellcheck disable=SC2016
        as=(unshare --mount sh -ec 'umount /sys/fs/cgroup/unified; exec "$@"' sh "${as[@]}")
    fi
    measure 40 "$(runtime_line sbx-oci "${off[@]}")" "$(runtime_line crun "${off[@]}")"
    record 'sbx-oci run, no cgroups' seconds "${medians[0]}" crun "${medians[1]}" 1
}

row_oci() {
    local bundle=$out/busybox rootless=()
    need runc crun busybox
    [[ $account == root ]] || rootless=(--rootless)
    "${as[@]}" install -D "$(command -v busybox)" "$bundle/rootfs/bin/true"
    "${as[@]}" runc spec "${rootless[@]}" --bundle "$bundle"
    change_bundle '.process += {terminal: false, args: ["true"]}'
    # A relative path keeps runc's cgroups with the caller's. An ordinary user can make none.
    [[ $account != root ]] || change_bundle ".linux.cgroupsPath = \"sbx-bench-$$\""
    measure 20 "$(runtime_line sbx-oci)" "$(runtime_line runc)"
    record 'sbx-oci run' seconds "${medians[0]}" runc "${medians[1]}" 0.4
    compare_with_crun
}
