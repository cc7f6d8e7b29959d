# --detach, sbx-logs, and pausing.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load stay

@test "-d prints the id, releases the caller's descriptors and outlives its shell" {
    # Command substitution returns only when every holder of the pipe has let go.
    ID=$(bounded setsid -w sh -c '"$@" 2>&1 4>&1; kill -HUP 0' sh "${RUNNER[@]}" -d --name job \
        -t 10m sh -c "exec sleep $LONG" || :)
    [[ $ID =~ ^[0-9a-f]{12}$ ]]
    same "$(column id) $(column state)" "$ID running"
    wait_until has_sleepers 1
    sbx-kill job
    no_survivor
    same "$(ls -A "$SBX_STATE_DIR")" ""
    was_prompt
}

@test "a start that fails is the caller's failure, and leaves nothing" {
    run -127 sandbox -d no-such-command
    contains "$output" no-such-command
    run -125 sandbox -d -C /nope true
    contains "$output" /nope
    same "$(column id)" ""
    stay
    run -125 sandbox -d --name job
    contains "$output" "'job'"
    same "$(column id)" "$ID"
}

@test "an ended sandbox keeps its verdict and both streams until sbx-kill" {
    stay sh -c 'cat; echo out; echo err >&2; printf "\377\0"; exit 3'
    run -3 sbx-logs --wait --quiet job
    same "$output" ""
    same "$(sbx-ls -q)" ""
    same "$(column state) $(column verdict) $(column status)" "ended exited 3"
    sbx-logs job >out 2>err
    cmp out <(printf 'out\n\377\0')
    same "$(<err)" err
    sbx-logs --report job >"$REPORT"
    report_has ".id == \"$ID\" and .exit_code == 3"
    run -125 inside true
    contains "$output" "has ended"
    sbx-kill job
    run -125 sbx-logs job
    same "$(ls -A "$SBX_STATE_DIR")" ""
}

@test "a name is free again when its sandbox has ended, and then means the new one" {
    stay echo first
    local first=$ID
    sbx-logs -wq job
    stay echo second
    same "$(sbx-logs -w job) $(sbx-logs "$first")" "second first"
}

@test "sbx-logs -f prints as it comes, and returns at the end" {
    stay sh -c 'echo one; until test -e /tmp/go; do sleep 0.05; done; echo two; exit 5'
    bounded sbx-logs -f job >"$LOG" &
    wait_until grep -q one "$LOG"
    inside touch /tmp/go || :
    wait $!
    same "$(<"$LOG")" $'one\ntwo'
}

@test "sbx-logs --wait gives the status of a limit, and of sbx-kill" {
    stay -t "$SOON" sleep "$LONG"
    run -124 sbx-logs --wait job
    contains "$output" "out of time"
    sbx-kill job
    stay sh -c "echo ready; exec sleep $LONG"
    bounded sbx-logs --wait job >"$LOG" &
    wait_until grep -q ready "$LOG"
    sbx-kill job
    wait $! || status=$?
    same "$status" 143
}

@test "the log is capped, keeps the end, and says that it has a gap" {
    stay --log-size 20K seq 100000
    # A reader that follows the log may keep up with it, and then misses nothing.
    wait_until has_ended
    sbx-logs --wait job >out 2>err
    same "$(tail -1 out)" 100000
    (($(wc -c <out) > 9000 && $(cat "$SBX_STATE_DIR"/*.kept/log.* | wc -c) <= 20480))
    contains "$(<err)" dropped
    stay seq 100000
    sbx-logs --wait job | cmp - <(seq 100000)
}

@test "if the runner is killed, all ends, and the log is still there" {
    stay sh -c "echo ready; sleep $LONG"
    wait_until eval '[[ $(sbx-logs job) == ready ]]'
    kill -KILL "$(column pid)"
    wait_until no_survivor
    run -125 sbx-logs --wait job
    same "${lines[0]} $(column verdict)" "ready error"
}

@test "--idle-timeout does not count the time of a command" {
    stay --idle-timeout "$SOON"
    inside sleep $((SOON + 1))
    inside true
    run -124 sbx-logs --wait job
    same "$(column verdict)" idle
}

@test "--report and --changes are written when a detached sandbox ends" {
    stay --cow . --changes "$OUTSIDE/changes" --report "$REPORT"
    inside sh -c 'echo new >file'
    sbx-kill job
    report_has '.verdict == "killed" and .changes[0].path == "file"'
    [[ ! -e file ]]
    sbx-diff --apply "$OUTSIDE/changes"
    same "$(<file)" new
}

@test "a paused sandbox does nothing until it is resumed, and can be ended" {
    stay -w sh -c 'while :; do echo >>ticks; sleep 0.02; done'
    wait_until test -s ticks
    sbx-kill --pause job
    same "$(column state)" paused
    sleep 0.3
    local before
    before=$(wc -c <ticks)
    run -125 inside true
    contains "$output" paused
    sleep 0.5
    same "$(wc -c <ticks)" "$before"
    sbx-kill --resume job
    same "$(column state)" running
    wait_until eval '(($(wc -c <ticks) > before))'
    inside true
    sbx-kill --pause job
    sbx-kill job
    same "$(column id)" ""
    was_prompt
}

@test "a pause holds a command of sbx-exec too, which then goes on" {
    stay -w
    inside sh -c 'echo >began; until test -e go; do sleep 0.02; done; echo >ended; exit 6' &
    wait_until test -e began
    sbx-kill --pause job
    sleep 0.3
    touch go
    sleep 0.5
    [[ ! -e ended ]]
    sbx-kill --resume job
    wait $! || status=$?
    same "$status" 6
}

@test "a timeout ends a paused sandbox" {
    stay -t $((SOON + 1))
    sbx-kill --pause job
    run -124 bounded sbx-logs --wait job
}

@test "sbx-ls --watch shows the load and the memory" {
    stay sh -c 'while :; do :; done'
    run -0 bounded sh -c 'sbx-ls --watch --interval 0.3 --json | head -3'
    jq -e '.[0].cpu_percent == null' <<<"${lines[0]}"
    jq -e '.[0].cpu_percent > 0 and .[0].memory_bytes > 0' <<<"${lines[2]}"
}
