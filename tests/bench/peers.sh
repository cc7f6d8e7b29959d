# The peers' command lines. Each function sets $peer to the words that come before a command.
# shellcheck shell=bash disable=SC2154 # run sets the shared variables

# bwrap_node KIND PATH SOURCE: appends the arguments for one line of sbx-run's view.
bwrap_node() {
    local copy=$out/file${#peer[@]}
    case $1:$2 in
    *:/ | *:/dev/*) ;;
    *:/dev) peer+=(--dev /dev) ;;
    ro:*) peer+=(--ro-bind "$3" "$2") ;;
    rw:*) peer+=(--bind "$3" "$2") ;;
    link:*) peer+=(--symlink "$3" "$2") ;;
    folder:*) peer+=(--dir "$2") ;;
    proc:*) peer+=(--proc "$2") ;;
    tmpfs:*) peer+=(--tmpfs "$2") ;;
    file:* | hidden:*)
        if "${as[@]}" sbx-run cat "$2" >"$copy" 2>/dev/null; then
            peer+=(--ro-bind "$copy" "$2")
        else
            peer+=(--tmpfs "$2")
        fi
        ;;
    *) die "no bwrap form for '$1 $2'" ;;
    esac
}

# bwrap with the view that `sbx-run -v` prints.
bwrap_same_view() {
    local pattern=': (ro|rw|device|folder|file|link|proc|devpts|tmpfs|hidden) +(/.*)$'
    local view line kind rest
    need bwrap
    view=$("${as[@]}" sbx-run -v true 2>&1)
    peer=(bwrap --unshare-all --die-with-parent --new-session)
    while IFS= read -r -u 3 line; do
        [[ $line =~ $pattern ]] || continue
        kind=${BASH_REMATCH[1]} rest=${BASH_REMATCH[2]/ from / -> }
        bwrap_node "$kind" "${rest%% -> *}" "${rest#* -> }"
    done 3<<<"$view"
    [[ ${peer[*]} == *' --ro-bind /usr /usr'* ]] || die "cannot read the view in: $view"
    peer+=(--remount-ro / --chdir "$PWD")
}

# bwrap as it is commonly written, with the whole of /etc.
bwrap_minimal() {
    local path
    need bwrap
    peer=(bwrap --unshare-all --proc /proc --dev /dev --tmpfs /tmp)
    for path in /usr /etc /bin /sbin /lib /lib64; do
        if [[ -L $path ]]; then
            peer+=(--symlink "$(readlink "$path")" "$path")
        elif [[ -d $path ]]; then
            peer+=(--ro-bind "$path" "$path")
        fi
    done
}

# runc with its own default configuration, the host's /usr, and the limits of the limits row.
# Here $peer is the whole command, which runs `true`.
runc_limited() {
    local bundle=$out/bundle name=sbx-bench-$$ path folders=() rootless=()
    need runc
    [[ $account == root ]] || rootless=(--rootless)
    "${as[@]}" mkdir -p "$bundle/rootfs"
    for path in /usr /bin /lib /lib64; do
        if [[ -L $path ]]; then
            cp -P "$path" "$bundle/rootfs"
        elif [[ -d $path ]]; then
            folders+=("$path")
        fi
    done
    rm -f "$bundle/config.json"
    "${as[@]}" runc spec "${rootless[@]}" --bundle "$bundle"
    # A relative cgroupsPath keeps the container with the caller's cgroup, not at the top.
    jq --arg name "$name" '
        .process += {terminal: false, args: ["true"]}
        | .mounts += ($ARGS.positional
            | map({destination: ., source: ., type: "bind", options: ["rbind", "ro"]}))
        | .linux.cgroupsPath = $name
        | .linux.resources += {memory: {limit: (256 * 1024 * 1024)}, pids: {limit: 64}}' \
        "$bundle/config.json" --args "${folders[@]}" >"$bundle/new.json"
    mv "$bundle/new.json" "$bundle/config.json"
    peer=(runc --root "$out/runc" run --bundle "$bundle" "$name")
}
