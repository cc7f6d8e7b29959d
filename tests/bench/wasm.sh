# The rows for sbx-wasm.
# shellcheck shell=bash disable=SC2016,SC2154 # run sets the shared variables

# Sets $wasmer, or fails.
find_wasmer() {
    wasmer=$scratch/wasmer/bin/wasmer
    [[ ! -x $wasmer ]] || return 0
    if command -v micromamba >/dev/null; then
        micromamba create -qy -p "$scratch/wasmer" -c conda-forge wasmer >/dev/null
    else
        wasmer=$(command -v wasmer)
    fi
}

# compare_with_wasmer WORK RUNS TARGET PREFIX PROGRAM ARGUMENT...: PREFIX comes before each run.
compare_with_wasmer() {
    local module=$scratch/bin/wasm/programs/$5.wasm
    measure "$2" "$4 $(words sbx-wasm "$module" "${@:6}")" \
        "$4 $(words "$wasmer" run "$module" -- "${@:6}")"
    record "wasm: $1" seconds "${medians[0]}" wasmer "${medians[1]}" "$3"
}

row_wasm() {
    local forget
    if [[ ! -d $scratch/bin/wasm/programs ]] || ! find_wasmer; then
        record_skip 'wasm' 'needs ./setup --all, and wasmer or micromamba'
        return
    fi
    export WASMER_DIR=$out/wasmer WASMER_CACHE_DIR=$out/wasmer/cache
    forget=$(words sh -c 'rm -rf "$WASMER_DIR" "$SBX_CACHE_DIR/wasm"; exec "$@"' sh)
    rounds=1 compare_with_wasmer 'first esbuild' 1 1 "$forget" esbuild --version
    compare_with_wasmer 'cached esbuild' 3 0.3 '' esbuild --version
    compare_with_wasmer 'cached hello' 30 0.7 '' probe
    compare_with_wasmer 'CPU-bound' 1 1 '' probe work 3000000
}

# compare_with_processes PLACE MODULE AT-ONCE: each request has a connection of its own. The
# processes are spared HTTP altogether.
compare_with_processes() {
    local count=$((400 / shrink))
    local clients=(ab -q -n "$count" -c "$3" "http://$1/")
    "${clients[@]}" >"$out/answers"
    if grep -q Non-2xx "$out/answers" || ! grep -q '^Failed requests: *0$' "$out/answers"; then
        die "sbx-wasm --serve failed some requests"
    fi
    seq "$count" >"$out/numbers"
    measure 1 "$(words "${clients[@]}")" \
        "$(words xargs -a "$out/numbers" -n 1 -P "$3" sbx-wasm "$2")"
    record "serve: $count requests, $3 at a time" seconds "${medians[0]}" 'a process each' \
        "${medians[1]}" 0.1
}

row_serve() {
    local module=$scratch/bin/wasm/programs/cgi.wasm place deadline=$((SECONDS + 30))
    if [[ ! -e $module ]] || ! command -v ab >/dev/null; then
        record_skip 'serve' 'needs ./setup --all'
        return
    fi
    place=$(/usr/bin/python3 -c 'import socket
print("%s:%d" % socket.create_server(("127.0.8.1", 0)).getsockname())')
    "${as[@]}" sbx-wasm --serve "$place" "$module" </dev/null &
    idle+=($!)
    until (: <>"/dev/tcp/${place/://}") 2>/dev/null; do
        ((SECONDS < deadline)) || die "sbx-wasm --serve did not start"
        sleep 0.05
    done
    compare_with_processes "$place" "$module" 1
    compare_with_processes "$place" "$module" 4
    stop_idle
}
