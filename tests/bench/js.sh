# The row for sbx-js.
# shellcheck shell=bash disable=SC2154 # run sets the shared variables

# The peer keeps its caches between runs, as it does for its users. sbx-js keeps none.
row_js() {
    local deno=$scratch/bin/js/deno language script
    if [[ ! -x $deno ]]; then
        record_skip 'JS hello world' 'no Deno'
        return
    fi
    for language in js ts; do
        script=$out/hello.$language
        echo 'console.log("hello")' >"$script"
        SBX_DENO=$deno DENO_DIR=$out/deno DENO_NO_UPDATE_CHECK=1 \
            measure 30 "$(words sbx-js "$script")" "$(words "$deno" run "$script")"
        record "${language^^} hello world" seconds "${medians[0]}" 'deno run' "${medians[1]}" 1.25
    done
}
