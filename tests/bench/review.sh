# The rows for the search, --cow and sbx-diff.
# shellcheck shell=bash disable=SC2154,SC2016 # run sets the shared variables

# Fills the current folder with COUNT small files, SHARE to a folder.
MAKE_FILES='import os, sys
count, share = map(int, sys.argv[1:])
for i in range(count):
    if i % share == 0:
        os.mkdir(f"d{i // share}")
    with open(f"d{i // share}/{i}", "w") as file:
        print(i, file=file)'

# Listens on a free port, which it prints, and answers /SIZE with that many bytes.
# with_files NAME COUNT [SHARE]
with_files() {
    "${as[@]}" mkdir "$out/$1"
    "${as[@]}" env -C "$out/$1" /usr/bin/python3 -c "$MAKE_FILES" "$2" "${3:-1000}"
}

# with_repository NAME COUNT SHARE: with a secret and an autorun file, as most have.
with_repository() {
    with_files "$@"
    "${as[@]}" env -C "$out/$1" sh -ec 'echo "use nix" >.envrc; echo .env >.gitignore; git init -q
        git add .; git -c user.name=B -c user.email=b@example.org -c gc.auto=0 commit -qm first
        echo TOKEN=1 >.env; sleep 1; git status >/dev/null'
}

row_search() {
    local count share name
    need git
    "${as[@]}" mkdir "$out/bare"
    for count in $((8000 / shrink)) $((100000 / shrink)); do
        for share in 100 10; do
            name=tree$count-$share
            with_repository "$name" "$count" "$share"
            measure 30 "env -C $out/bare sbx-run true" "env -C $out/$name sbx-run true" \
                "env -C $out/$name sbx-run -w true" "env -C $out/$name git status"
            record "start, $count files, $((count / share)) folders" seconds "${medians[1]}" \
                'empty folder' "${medians[0]}" "$( ((count > 8000)) && echo null || echo 1.25)"
            record 'what -w adds there' seconds "$(jq -n "${medians[2]} - ${medians[1]}")" \
                'git status' "${medians[3]}" 0.5
            measure 3 "env -C $out/$name SBX_CACHE_DIR=/dev/null sbx-run true"
            record 'the first start there' seconds "${medians[0]}" 'git status' \
                "$(jq -s '.[-1].peer_figure' "$results")" null
        done
    done
}

row_cow() {
    local many=$((100000 / shrink))
    with_files few 10
    with_files many "$many"
    with_files bushy "$many" 20
    measure 100 "env -C $out/few sbx-run true" "env -C $out/few sbx-run --cow . true" \
        "env -C $out/many sbx-run --cow . true" "env -C $out/bushy sbx-run --cow . true"
    record 'start, --cow' seconds "${medians[1]}" 'no options' "${medians[0]}" 1.3
    record "start, --cow, $many files" seconds "${medians[2]}" '10 files' "${medians[1]}" 1.1
    record "the same in $((many / 20)) folders" seconds "${medians[3]}" '10 files' "${medians[1]}" 1.1
}

row_keep() {
    local count=$((10000 / shrink)) write
    "${as[@]}" mkdir "$out/keep"
    echo "$MAKE_FILES" >"$out/make.py"
    write=$(words --ro "$out/make.py" -C "$out/keep" /usr/bin/python3 "$out/make.py" "$count" 1000)
    measure 2 "sbx-run --cow $out/keep $write" "sbx-run --cow $out/keep --discard $write" \
        "sh -c 'sbx-run --rw \"\$0\" \"\$@\" && rm -r \"\$0\"/*' $out/keep $write"
    record "keep $count files" seconds "${medians[0]}" --discard "${medians[1]}" 1.1
    record "keep $count files" seconds "${medians[0]}" '-w, then rm -r' "${medians[2]}" null
}

# Into a new folder each time. The archive's old files are none, so any empty one will do.
compare_apply() {
    local fresh='to=$(mktemp -d "$0/to.XXXXXX");'
    measure 1 "$(words sh -c "$fresh"' cp -a "$0/$1/." "$to" && sync -f "$to"' "$out" "$2")" \
        "$(words sh -c "$fresh"' sbx-diff --apply -C "$to" --sandbox "$1"' "$out" "$2")" \
        "$(words sh -c "$fresh"' sbx-diff --apply -C "$to" "$0/$1.tar"' "$out" "$2")"
    record "--apply, $1" seconds "${medians[1]}" 'cp -a, sync' "${medians[0]}" 1.5
    record "the same from an archive" seconds "${medians[2]}" 'cp -a, sync' "${medians[0]}" 1.5
    rm -rf "$out"/to.*
}

row_apply() {
    local count=$((10000 / shrink)) size=$((256 / shrink)) name
    with_files small "$count"
    "${as[@]}" mkdir "$out/large" "$out/nothing"
    "${as[@]}" sh -c 'head -c "$1M" /dev/urandom >"$0/file"' "$out/large" "$size"
    for name in small large; do
        local copy=(sbx-run --name "$name" --ro "$out/$name" --cow "$out/nothing" -C "$out/nothing")
        "${as[@]}" "${copy[@]}" cp -R "$out/$name/." .
        "${as[@]}" "${copy[@]}" --changes "$out/$name.tar" cp -R "$out/$name/." .
    done
    compare_apply "$count files" small
    compare_apply "$size MiB" large
}

row_diff() {
    local few=$((10000 / shrink)) many=$((100000 / shrink)) count option
    for count in "$few" "$many"; do
        "${as[@]}" mkdir "$out/empty$count"
        "${as[@]}" sbx-run --cow "$out/empty$count" -C "$out/empty$count" \
            --changes "$out/$count.tar" /usr/bin/python3 -c "$MAKE_FILES" "$count" 1000
    done
    for option in --json -u; do
        measure 1 "sbx-diff $option $out/$few.tar" "sbx-diff $option $out/$many.tar"
        record "sbx-diff $option, $many" seconds "${medians[1]}" "$few changes" "${medians[0]}" 12
    done
    local apply='sbx-diff --apply -C "$(mktemp -d "$0.XXXXXX")" "$0"'
    measure 1 "$(words sh -c "$apply" "$out/$few.tar")" "$(words sh -c "$apply" "$out/$many.tar")"
    record "sbx-diff --apply, $many" seconds "${medians[1]}" "$few changes" "${medians[0]}" 12
}
