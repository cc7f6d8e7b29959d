# Exit statuses, verdicts and the report.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load runner

@test "the program's exit status is the runner's, even one that sbx also uses" {
    for code in 0 1 42 124 125 126 127 137 153 255; do
        run "-$code" reported sh -c "exit $code"
        same "$output" ""
        same "$(report '[.verdict, .status, .exit_code, .signal, .error]')" \
            "[\"exited\",$code,$code,null,null]"
    done
}

@test "death by ABRT and exit 134 share a status but not a verdict" {
    run -134 reported sh -c 'kill -ABRT $$'
    same "$(report '[.verdict, .status, .exit_code]')" '["signaled",134,null]'
    report_has '.signal != null'
    run -134 reported sh -c 'exit 134'
    same "$(report .verdict)" exited
}

@test "a program that kills itself is signaled, not out of memory or time" {
    run -137 reported --best-effort -m 256M -t "$LONG" sh -c 'kill -KILL $$'
    same "$(report .verdict)" signaled
}

@test "a command that is not found gives 127 and its name" {
    for name in no-such-command ./no-such-command /no/such-command; do
        run -127 reported "$name"
        same "${#lines[@]}" 1
        contains "$output" "$name"
        same "$(report '[.verdict, .status, .exit_code]')" '["error",127,null]'
        contains "$(report .error)" "$name"
    done
}

@test "a file or folder that cannot be executed gives 126" {
    script program 'echo ran'
    chmod -x program
    mkdir folder
    for name in ./program ./folder; do
        run -126 reported "$name"
        contains "$output" "$name"
        same "$(report '[.verdict, .status]')" '["error",126]'
    done
    chmod +x program
    run -0 sandbox ./program
    same "$output" ran
}

@test "a script without a #! line runs in the shell, as under env or timeout" {
    like_plain 'echo "echo ran \$1" >s; chmod +x s; env $R ./s well' "ran well"
}

@test "a hidden #! interpreter is named" {
    cp /bin/sh "$OUTSIDE/interpreter"
    printf '#!%s\necho ran\n' "$OUTSIDE/interpreter" >program
    chmod +x program
    run -127 sandbox ./program
    contains "$output" "$OUTSIDE/interpreter"
    run -0 sandbox --ro "$OUTSIDE" ./program
    same "$output" ran
}

@test "a hidden ELF interpreter is named" {
    need cc
    cp "$(ldd /bin/sh | grep -o '/[^ ]*/ld-[^ ]*' | tail -1)" "$OUTSIDE/loader"
    cc -x c -o program -Wl,--dynamic-linker="$OUTSIDE/loader" - <<<'int main(void) { return 7; }'
    run -127 sandbox ./program
    contains "$output" "$OUTSIDE/loader"
    run -7 sandbox --ro "$OUTSIDE" ./program
}

@test "misuse gives 125 and points to --help" {
    refused --no-such-option --no-such-option
    contains "$output" --help
    run -125 sandbox
    contains "$output" --help
}

@test "parsing stops at the first operand or at --" {
    run -0 sandbox echo -w --help -- -t
    same "$output" "-w --help -- -t"
    script ./-w 'echo dash'
    PATH=$PATH:$PWD run -0 sandbox -- -w
    same "$output" dash
}

@test "arguments arrive unchanged" {
    like_plain '$R printf "<%s>" "" "a b" "\$x" "*" "é" $'\''\377\n'\'' | od -An -tx1 | tr -d " \n"' \
        3c3e3c6120623e3c24783e3c2a3e3cc3a93e3cff0a3e
    like_plain '$R sh -c "echo \$#" sh $(seq 20000)' 20000
}

@test "the report has every key of the contract" {
    run -0 reported --name build-1 echo "a b"
    report_has 'contains({version: 1, name: "build-1", verdict: "exited", truncated: false})'
    same "$(report .command)" '["echo","a b"]'
    same "$(report '["version", "id", "name", "tier", "command", "verdict", "status", "exit_code",
        "signal", "error", "wall_seconds", "cpu_seconds", "peak_memory_bytes", "enforced",
        "denied", "changes", "truncated"] - keys')" "[]"
    same "$(report '["seccomp", "landlock", "sockets", "memory", "pids"] - (.enforced | keys)')" "[]"
    report_has ".enforced.memory == $(default_memory) and .enforced.pids == 4096"
    report_has '(.enforced.sockets | type) == "boolean"'
}

@test "each run has an id of its own, and no name unless given one" {
    reported true
    first=$(report .id)
    reported true
    report_has "(.id | length) > 0 and .id != \"$first\" and .name == null"
}

@test "the report measures time and memory over the whole tree" {
    reported --ro "$TOOLS" sh -c '"$0" cpu 0.3 & "$0" memory 50; sleep 1; wait' "$TOOLS/consume.py"
    report_has '.wall_seconds >= 1 and .cpu_seconds >= 0.28'
    report_has '.peak_memory_bytes | . == null or . >= 50 * 1024 * 1024'
}

@test "the report is JSON whatever bytes the command holds" {
    reported true $'"\\\n\e[0m' $'a\377b' é
    python3 -c 'import json, sys
command = json.load(open(sys.argv[1], encoding="utf-8"))["command"]
assert command == ["true", "\"\\\n\x1b[0m", "a\ufffdb", "é"], command' "$REPORT"
}

@test "a failure to set up is reported" {
    run -125 reported --ro no-such-folder true
    same "$(report '[.verdict, .status, .exit_code]')" '["error",125,null]'
    contains "$(report .error)" no-such-folder
}

@test "--report /dev/stdout follows the program's output, in a pipe and in a file" {
    run -0 sandbox --report /dev/stdout echo '"first"'
    same "$(jq -r '.verdict? // .' <<<"$output")" $'first\nexited'
    sandbox --report /dev/stdout echo '"first"' >out
    same "$(jq -r '.verdict? // .' out)" $'first\nexited'
}

@test "a report that cannot be written stops the run before it starts" {
    refused no-such-folder --report no-such-folder/r.json
    mkdir folder
    refused folder --report folder
}

@test "the report appears only after the run, replaces an old one, and leaves no other file" {
    REPORT=$PWD/r.json
    start sh -c "echo ready; exec sleep $LONG"
    [[ ! -s r.json ]]
    kill -TERM "$RUNNER_PID"
    finish 143
    reported true
    same "$(report .status)" 0
    same "$(ls -A)" r.json
}

@test "the program cannot forge the report, even from a process that outlives it" {
    REPORT=$PWD/r.json
    run -3 reported -w sh -c '
        (for i in $(seq 2000); do echo forged >new && mv -f new r.json; done) 2>/dev/null &
        until [ -s r.json ]; do :; done; exit 3'
    same "$(report .status)" 3
}

@test "the report does not follow a link that the program made" {
    REPORT=$PWD/r.json
    echo precious >"$OUTSIDE/file"
    run -0 reported -w ln -s "$OUTSIDE/file" r.json
    same "$(<"$OUTSIDE/file")" precious
    [[ ! -L r.json ]]
    same "$(report .verdict)" exited
}

@test "the program cannot swap the report's folder" {
    mkdir out
    REPORT=$PWD/out/r.json
    run -3 reported -w sh -c 'mv out old && mkdir out && echo forged >out/r.json; exit 3'
    same "$(report .status)" 3
    run -4 reported -w sh -c 'rm -rf out; ln -s "$0" out; exit 4' "$OUTSIDE"
    same "$(report .status)" 4
    same "$(ls -A "$OUTSIDE")" ""
}

@test "a folder in the report's place does not pass for success" {
    REPORT=$PWD/r.json
    run reported -w mkdir -p r.json/sub
    [[ -f r.json ]] || same "$status" 125
}

@test "sbx prints nothing of its own, unless -v asks, and then only on stderr" {
    run -0 sandbox true
    same "$output" ""
    run -1 sandbox false
    same "$output" ""
    run -0 --separate-stderr sandbox -v echo hello
    same "$output" hello
    [[ $stderr ]]
}

@test "text from the command line or the sandbox is escaped and bounded in a message" {
    run -127 sandbox $'no\e[31m\nsuch'
    same "${#lines[@]}" 1
    lacks "$output" $'\e'
    printf '#!/\033]0;title\007%0200d\n' 0 >program
    chmod +x program
    run -127 sandbox ./program
    same "${#lines[@]}" 1
    lacks "$output" $'\e'
    ((${#output} < 2000))
}
