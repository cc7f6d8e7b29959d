# The report's list of connections.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load runner
load island

# Sends a request of 26 bytes through a tunnel on descriptor 5, which stays open. Prints how many
# bytes the answer has.
FETCH='exec 5<>/dev/tcp/127.0.0.1/3128; printf "CONNECT a.test:80 HTTP/1.1\r\n\r\n" >&5
    read -r -u 5; read -r -u 5; printf "GET /zeros/99 HTTP/1.1\r\n\r\n" >&5; size=0
    while read -r -u 5; ((size += ${#REPLY} + 1, ${#REPLY} > 1)); do :; done
    echo $((size + $(head -c 99 <&5 | wc -c)))'

@test "the report counts what was allowed, by host and port" {
    island_open
    run -0 reported "${TRUST[@]}" --allow-host a.test --allow-host b.test sh -c '
        curl -sS a.test/zeros/3000000 | curl -sS --data-binary @- https://b.test/echo | wc -c
        curl -sS a.test; curl -s c.test; :'
    same "$(report '[.connections[] | [.host, .port, .count]]')" '[["a.test",80,2],["b.test",443,1]]'
    report_has '.connections | [.[0].bytes_received, .[1].bytes_sent, .[1].bytes_received] |
        all(. > 3000000 and . < 3100000)'
    report_has '.connections[0].bytes_sent < 1000 and (.truncated | not)'
}

@test "a connection counts to the byte, though it is open when the run is killed" {
    island_open
    run -137 reported --allow-host a.test bash -c "$FETCH"'; kill -KILL $$'
    same "$(report .connections)" \
        '[{"host":"a.test","port":80,"count":1,"bytes_sent":26,"bytes_received":'"${lines[0]}"'}]'
}

@test "the report of sbx-exec has the traffic of its own time, on open connections too" {
    island_open
    start --name job --allow-host a.test --allow-host b.test sh -c \
        'curl -s a.test b.test >/dev/null; echo ready; sleep "$0"' "$LONG"
    run -0 on_island sbx-exec --report "$REPORT" job bash -c "$FETCH"'; sleep "$0" &>/dev/null &' "$LONG"
    same "$(report '[.connections[][], .truncated]')" '["a.test",80,1,26,'"$output"',false]'
    on_island sbx-exec --report "$REPORT" job true
    same "$(report .connections)" '[]'
    kill "$RUNNER_PID"
    finish 143
}
