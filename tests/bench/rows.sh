# The rows of the table: one function each.
# shellcheck shell=bash disable=SC2154 # run sets the shared variables

row_start() {
    local same
    bwrap_same_view
    same=$(words "${peer[@]}" true)
    bwrap_minimal
    measure 100 'sbx-run true' "$same" "$(words "${peer[@]}" true)"
    record 'start' seconds "${medians[0]}" 'bwrap, same view' "${medians[1]}" 1
    record 'start' seconds "${medians[0]}" 'bwrap, minimal' "${medians[2]}" 0.9
}

row_limits() {
    local work='start with limits' command=(sbx-run -m 256M --pids 64 true)
    if ! "${as[@]}" "${command[@]}" 2>/dev/null; then
        record_skip "$work" 'no cgroup'
        return
    fi
    runc_limited
    if ! "${as[@]}" "${peer[@]}" </dev/null; then
        record_skip "$work" 'runc fails'
        return
    fi
    measure 30 "${command[*]}" "$(words "${peer[@]}")"
    record "$work" seconds "${medians[0]}" 'runc run' "${medians[1]}" 0.3
}

# Prints the state files, processes and cgroups that the rate row left. It uses no sbx tool,
# since that would sweep.
leftovers() {
    find "$SBX_STATE_DIR" -mindepth 1
    grep -lszxF "SBX_BENCH_RUN=$SBX_STATE_DIR" /proc/[0-9]*/environ || true
    comm -13 "$out/cgroups" <(sandbox_cgroups)
}

sandbox_cgroups() {
    { find /sys/fs/cgroup -type d -name 'sbx-????????????' 2>/dev/null || true; } | sort
}

row_rate() {
    local count=$((1000 / shrink)) batch left
    seq "$count" >"$out/numbers"
    batch=(env "SBX_BENCH_RUN=$SBX_STATE_DIR" xargs -a "$out/numbers" -n 1 -P 4)
    bwrap_same_view
    sandbox_cgroups >"$out/cgroups"
    # sbx goes last, so that what it leaves has no time to go away.
    measure 1 "$(words "${batch[@]}" "${peer[@]}" true)" "$(words "${batch[@]}" sbx-run true)"
    left=$(leftovers | wc -l)
    record "$count runs, 4 at a time" seconds "${medians[1]}" 'bwrap, same view' "${medians[0]}" 1
    record 'left behind by those runs' count "$left" 'nothing' 0 1
}

row_compile() {
    local script='cc -O2 -D_GNU_SOURCE -I. -c base/*.c state/*.c'
    need cc
    "${as[@]}" mkdir -p "$out/compile"
    "${as[@]}" cp -R "$scratch/sources/." "$out/compile"
    (
        cd "$out/compile" || exit
        measure 2 "$(words sbx-run -w sh -c "$script")" "$(words sh -c "$script")"
        record 'compile' seconds "${medians[0]}" 'bare' "${medians[1]}" 1.05
    )
}

# go_project FOLDER: a repository whose program needs much of the standard library.
go_project() {
    "${as[@]}" git init --quiet "$1"
    "${as[@]}" tee "$1/main.go" >/dev/null <<'END'
package main

import "net/http"

func main() { http.Handle("/", http.FileServer(http.Dir("."))) }
END
    "${as[@]}" env -C "$1" sh -ec 'echo module server >go.mod; echo server >.gitignore; git add .
        git -c user.name=bench -c user.email=bench@example.org commit --quiet --message start'
}

# Each side has its own checkout. The sandbox builds first, while the host has no build cache, so
# its second build can only be fast through what the store has kept.
row_rebuild() {
    local inside=(env -C "$out/go-inside" sbx-run -w go build) bare=(env -C "$out/go-bare" go build)
    # shellcheck disable=SC2016
    local edit='for folder; do
        echo "package main; func init() { println($(date +%s%N)) }" >"$folder/edit.go"; done'
    if ! "${as[@]}" go version &>/dev/null; then
        record_skip 'second go build' 'no go'
        return
    fi
    go_project "$out/go-inside"
    go_project "$out/go-bare"
    "${as[@]}" "${inside[@]}"
    "${as[@]}" "${bare[@]}"
    measure 10 "$(words "${inside[@]}")" "$(words "${bare[@]}")"
    record 'second go build' seconds "${medians[0]}" 'bare' "${medians[1]}" 1.3
    measure 3 --prepare "$(words sh -c "${edit//$'\n'/}" sh "$out"/go-{inside,bare})" \
        "$(words "${inside[@]}")" "$(words "${bare[@]}")"
    record 'go build after an edit' seconds "${medians[0]}" 'bare' "${medians[1]}" 1.3
}

# compare_pipeline WORK PIPELINE: the pipeline with sbx-run in place of "@", and without.
compare_pipeline() {
    measure 3 "$(words bash -o pipefail -c "${2/@/sbx-run}")" \
        "$(words bash -o pipefail -c "${2/@/}")"
    record "$1" seconds "${medians[0]}" 'bare' "${medians[1]}" 1.05
}

row_pipe() {
    local size=$((1024 / shrink))
    local source="dd if=/dev/zero bs=128K count=$((size * 8)) status=none"
    local sink='dd of=/dev/null bs=128K status=none'
    compare_pipeline "$size MiB out" "@ $source | $sink"
    compare_pipeline "$size MiB in" "$source | @ $sink"
    compare_pipeline "$size MiB in and out" "$source | @ cat | $sink"
}

# family GENERATIONS PID...: those processes and their descendants, that many generations deep.
family() {
    local pid
    for pid in "${@:2}"; do
        echo "$pid"
        # shellcheck disable=SC2046
        (($1 == 0)) || family $(($1 - 1)) $(pgrep -P "$pid")
    done
}

# record_memory WORK GENERATIONS BUDGET: the mean PSS of each idle runner with its family.
record_memory() {
    local files total
    need pgrep
    mapfile -t files < <(family "$2" "${idle[@]}" | sed 's|.*|/proc/&/smaps_rollup|')
    if total=$(cat "${files[@]}" 2>/dev/null | awk '$1 == "Pss:" { n += $2 } END { print n }'); then
        record "$1" bytes $((total * 1024 / ${#idle[@]})) 'budget' "$3" 1
    else
        record_skip "$1" 'only root can read it'
    fi
}

# sbx's own processes are the runner and its init.
row_memory() {
    local count=$((100 / shrink))
    start_idle "$count"
    record_memory "own PSS, $count idle" 1 $((1024 * 1024))
    stop_idle
}

row_ls() {
    local few=$((50 / shrink)) many=$((500 / shrink)) before
    start_idle "$few"
    measure 20 sbx-ls 'sbx-run true'
    before=("${medians[@]}")
    start_idle "$many"
    measure 20 sbx-ls 'sbx-run true'
    stop_idle
    record "sbx-ls, $many running" seconds "${medians[0]}" "$few running" "${before[0]}" 10
    record "start, $many running" seconds "${medians[1]}" "$few running" "${before[1]}" null
}
