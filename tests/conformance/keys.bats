# --secret, and the caller's private CAs. What does not depend on the tier is in ../secret.bats.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load runner
load island

VALUE='sk-7f3a/9b1c+5e8d2046'

@test "a secret reaches its host and no other, with the proxy variables and without" {
    island_open
    KEY=$VALUE SSL_CERT_FILE=$CERTIFICATE run -0 sandbox --secret KEY@a.test --allow-host b.test sh -ec '
        for option in "" a.test,b.test; do
            curl -sS --noproxy "$option" -H "Authorization: Bearer $KEY" https://a.test/key \
                http://a.test/key https://b.test/key >/dev/null
        done; echo "$KEY"'
    [[ $output =~ ^[A-Za-z0-9]{${#VALUE}}$ ]]
    once=("a.test Bearer $VALUE" "a.test Bearer $output" "b.test Bearer $output")
    same "$(sed -n 's/^key //p' "$SEEN")" "$(printf '%s\n' "${once[@]}" "${once[@]}")"
}

@test "a secret is nowhere that the sandbox can read, nor in its record, log or report" {
    island_open
    echo "$VALUE" >key.txt
    search='cat key.txt; env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /etc/ssl/certs/ca-*'
    export KEY=$VALUE API_COPY=$VALUE API_FIELD="Bearer $VALUE" SSL_CERT_FILE=$CERTIFICATE
    start --name job --report "$REPORT" --secret KEY@a.test --secret FILED@a.test \
        --secret-file FILED=key.txt -e KEY -e 'API_*' sh -c '
        curl -sS -H "Authorization: $KEY $FILED" https://a.test/echo; echo ready; sleep "$0"' "$LONG"
    contains "$(<"$SEEN")" "key a.test $VALUE $VALUE"
    found=$(on_island sbx-exec -e KEY -e 'API_*' job sh -c "$search; true" 2>&1 | tr -d '\0')
    contains "$found" API_COPY=
    lacks "$found" "$VALUE"
    lacks "$found" "PRIVATE KEY"
    same "$(grep -rlsF --devices=skip -e "$VALUE" "$SBX_STATE_DIR")" ""
    kill "$RUNNER_PID"
    finish 143
    lacks "$output$(<"$REPORT")" "$VALUE"
    contains "$(sandbox -e KEY sh -c "$search; true" 2>&1 | tr -d '\0')" "KEY=$VALUE"
}

@test "the caller's private CA is trusted inside, and its key stays outside" {
    island_open
    fetch=(--allow-host a.test sh -c 'curl -sS https://a.test && ! grep -r PRIVATE "$SSL_CERT_FILE"')
    run -60 sandbox "${fetch[@]}"
    SSL_CERT_FILE=$CERTIFICATE run -0 sandbox "${fetch[@]}"
    same "$output" hello
}

@test "a secret goes with --net nat, for any client" {
    need_nat
    island_open
    KEY=$VALUE SSL_CERT_FILE=$CERTIFICATE run -0 sandbox --net nat --secret KEY@a.test \
        --secret KEY@192.0.2.1 sh -c \
        'curl -sS --noproxy "*" -H "Authorization: $KEY" https://a.test/key https://192.0.2.1/key'
    same "$(grep -cF "$VALUE" "$SEEN")" 2
}
