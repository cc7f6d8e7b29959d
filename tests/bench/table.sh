# The results as one table.
# shellcheck shell=bash disable=SC2154 # run sets the shared variables

print_table() {
    echo "$(uname -sr), $(nproc) CPUs; median wall times"
    jq -rs '
        def fixed: (. * 100 | round) as $n | "\($n / 100 | floor).\($n % 100 + 100 | tostring[1:])";
        def show($unit):
            if $unit == "count" then tostring
            elif $unit == "bytes" then "\(. / 1024 | round) KiB"
            elif . < 1 then "\(. * 1000 | fixed) ms"
            else "\(fixed) s" end;
        def times: if . then "\(fixed)x" else "-" end;
        def cells:
            .unit as $unit | [.work, .account] +
            if .skipped then ["-", "-", "-", "-", "-", "skipped: \(.skipped)"]
            else [(.figure | show($unit)), .peer, (.peer_figure | show($unit)), (.ratio | times),
                  (if .ratio then .target else null end | times),
                  (if .met == null then "-" elif .met then "met" else "MISSED" end)] end;

        [["WORK", "AS", "SBX", "PEER", "PEER FIGURE", "RATIO", "TARGET", "RESULT"]] + map(cells)
        | (transpose | map(map(length) | max)) as $widths
        | .[] | to_entries | map(.value + " " * ($widths[.key] - (.value | length) + 2))
        | add | sub(" +$"; "")' "$results"
}
