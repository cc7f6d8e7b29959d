# The rows for images, on a Debian base.
# shellcheck shell=bash disable=SC2154 # run sets the shared variables

# Podman needs subordinate ids, which the other account lacks.
compare_with_podman() {
    local ours=$1 options=(--runtime crun) placing=(--cgroups disabled)
    if [[ $account != root ]] || ! command -v podman >/dev/null; then
        record_skip 'start, --image' 'Podman is timed only for root'
        return
    fi
    if [[ ! -e /sys/fs/cgroup/cgroup.controllers ]]; then
        options=(--runtime runc) placing=(--cgroups no-conmon --cgroup-parent .)
    fi
    island_start "$out"
    SBX_SOURCE=$here/../.. podman_configure "$out" overlay
    on_island podman import -q "$debian" debian >/dev/null
    local as=(nsenter --target "$ISLAND" --mount --net)
    measure 4 "$ours" "$(words podman "${options[@]}" run --rm "${placing[@]}" --network none debian true)"
    record 'start, --image' seconds "${medians[0]}" 'podman run' "${medians[1]}" 0.15
    island_stop
}

# peak_memory COMMAND...: prints the bytes of its largest process.
peak_memory() {
    "${as[@]}" /usr/bin/python3 -c 'import os, subprocess, sys
print(os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)[2].ru_maxrss * 1024)' "$@"
}

compare_with_umoci() {
    local rootless=() clear
    [[ $account == root ]] || rootless=(--rootless)
    gzip -dc "$debian" >"$out/debian.tar"
    # shellcheck disable=SC2016
    "${as[@]}" sh -ec 'cd "$0"; umoci init --layout layout; umoci new --image layout:1
        umoci raw add-layer --image layout:1 debian.tar; tar -cf small.tar layout/index.json' "$out"
    # shellcheck disable=SC2016
    clear=$(words sh -c 'sbx-image prune -qa; chmod -R u+w "$0"; rm -rf "$0"; sync -f .' "$out/bundle")
    measure 1 --prepare "$clear" "$(words sbx-image import "$out/layout")" \
        "$(words umoci unpack "${rootless[@]}" --image "$out/layout:1" "$out/bundle")"
    record 'import of Debian' seconds "${medians[0]}" 'umoci unpack' "${medians[1]}" 0.6
    record 'its peak memory' bytes "$(peak_memory sbx-image import -q "$out/layout")" 'one file' \
        "$(peak_memory sbx-image import -q "$out/small.tar")" 1.2
    chmod -R u+w "$out/bundle"
    rm -rf "$out/bundle"
}

row_image() {
    local debian=$scratch/bin/image/debian.tar.gz ours='sbx-run --image layout:1 true'
    if [[ ! -e $debian ]] || ! command -v umoci >/dev/null; then
        record_skip 'images' 'needs ./setup --all'
        return
    fi
    compare_with_umoci
    measure 100 "$ours" 'sbx-run true'
    record 'start, --image' seconds "${medians[0]}" 'no options' "${medians[1]}" 1.5
    compare_with_podman "$ours"
}
