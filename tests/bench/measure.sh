# Timing commands, and keeping the results.
# shellcheck shell=bash disable=SC2154 # run sets the shared variables

# words WORD...: one command line, as hyperfine and sh read it.
words() {
    echo "${*@Q}"
}

# measure RUNS COMMAND...: sets $medians to each command's median wall time in seconds.
# The commands take turns, RUNS runs a round, so that a drift in the machine hits them alike.
measure() {
    local runs=$(($1 / shrink > 1 ? $1 / shrink : 1)) round files=() text
    for ((round = 0; round < rounds; round++)); do
        files+=("$out/round$round.json")
        "${as[@]}" hyperfine --shell=none --style=none --runs "$runs" \
            --warmup $((runs / 10 + (round == 0))) --export-json "${files[-1]}" "${@:2}" \
            2>"$out/log" || die "hyperfine failed: $(<"$out/log")"
    done
    text=$(jq -s 'map(.results) | transpose[] | map(.times[]) | sort
        | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2' "${files[@]}")
    # shellcheck disable=SC2034 # for the rows
    mapfile -t medians <<<"$text"
}

# record WORK UNIT FIGURE PEER PEER-FIGURE TARGET
# The target is the largest ratio allowed, or null. UNIT is seconds, bytes or count.
record() {
    jq -cn --arg account "$account" --arg work "$1" --arg unit "$2" --argjson figure "$3" \
        --arg peer "$4" --argjson peer_figure "$5" --argjson target "$6" '$ARGS.named
        | .ratio = (if .peer_figure > 0 then .figure / .peer_figure else null end)
        | .met = (if .target then .figure <= .target * .peer_figure else null end)' >>"$results"
}

# record_skip WORK REASON
record_skip() {
    jq -cn --arg account "$account" --arg work "$1" --arg skipped "$2" '$ARGS.named' >>"$results"
}
