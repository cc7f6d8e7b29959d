#!/usr/bin/env bats
# The proxy of --allow-host: its rules, real clients, bad requests, and its own confinement.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load conformance/runner
load conformance/island

eval "conformance_$(declare -f setup)"
setup() {
    conformance_setup
    island_open
}

# codes RULES URL...: prints the status of each URL, under an --allow-host for each word of RULES.
codes() {
    local rules
    read -r -a rules <<<"$1"
    reported "${TRUST[@]}" "${rules[@]/#/--allow-host=}" sh -c 'for url; do
        curl -s -o /dev/null -w "%{http_connect}%{http_code}\n" --noproxy "" "$url"
        done | sed -E "s/000//; s/^200200/200/" | xargs' sh "${@:2}"
}

# say TEXT: sends TEXT, with printf's escapes, to the proxy for a.test, and prints its answer.
say() {
    printf '%b' "$1" >request
    reported --allow-host a.test bash -c \
        'exec 5<>/dev/tcp/127.0.0.1/3128; cat request >&5; tr -d "\r" <&5'
}

@test "a rule without a port allows 80 and 443, and one with a port only that" {
    urls=(a.test https://a.test a.test:8080 https://a.test:8443)
    same "$(codes a.test "${urls[@]}")" "200 200 403 403"
    same "$(report '[.denied[].grant]')" '["--allow-host a.test:8080","--allow-host a.test:8443"]'
    same "$(codes 'a.test:8080 a.test:8443' "${urls[@]}")" "403 403 200 200"
}

@test "a wildcard allows what is beneath a domain, and no look-alike" {
    same "$(codes '*.deep.test' https://x.deep.test x.y.deep.test deep.test xdeep.test \
        x.deep.test.b.test)" "200 200 403 403 403"
}

@test "letter case and a final dot make no difference" {
    same "$(codes A.Test. a.test A.TEST. https://A.test)" "200 200 200"
}

@test "a name does not allow its address, nor an address its names" {
    same "$(codes a.test 192.0.2.1 https://192.0.2.1)" "403 403"
    same "$(codes 192.0.2.1 192.0.2.1 https://192.0.2.1 a.test)" "200 200 403"
}

@test "a name with a loopback, private or link-local address needs that address allowed" {
    names=(localhost private.test near.test)
    same "$(codes "${names[*]}" "${names[@]}")" "403 403 403"
    same "$(report '[.denied[] | .target, .grant] | join(" ")')" \
        "localhost:80 --allow-host 127.0.0.1 private.test:80 --allow-host 10.0.0.1 near.test:80 --allow-host 169.254.7.7"
    lacks "$(<"$SEEN")" GET
    same "$(codes "${names[*]} 127.0.0.1 10.0.0.1 169.254.7.7" "${names[@]}")" "200 200 200"
}

@test "TLS must name the host of its CONNECT" {
    ask() {
        reported "${TRUST[@]}" --allow-host a.test --allow-host b.test \
            curl -sS --connect-to ::a.test: "$1"
    }
    run -35 ask https://b.test
    same "$(report '.denied[0] | [.target, .grant]')" '["b.test:443",null]'
    run -35 ask https://192.0.2.1
    lacks "$(<"$SEEN")" GET
    same "$(ask https://a.test)" hello
}

@test "the server sees the host that was checked, and nothing that was meant for the proxy" {
    run -0 say 'GET http://a.test/echo HTTP/1.1\r\nHost: b.test\r\nProxy-Authorization: x\r\nA: b\r\n'\
'Connection: close, x-hop\r\nX-Hop: 1\r\n\r\n'
    contains "$output" $'GET /echo HTTP/1.1\nHost: a.test\nA: b\n'
    lacks "$output" b.test
    lacks "$output" Proxy-
    lacks "$output" X-Hop
}

@test "each request on a connection is checked" {
    run -0 say 'GET http://a.test/ HTTP/1.1\r\n\r\nGET /echo HTTP/1.1\r\nHost: b.test\r\n\r\n'
    contains "$output" "HTTP/1.1 400"
    run -0 say 'GET http://a.test/ HTTP/1.1\r\n\r\nGET http://b.test/echo HTTP/1.1\r\n\r\n'
    contains "$output" "403 sbx denies b.test:80"
    same "$(grep GET "$SEEN" | uniq)" '80 GET / HTTP/1.1'
}

@test "a chunked body arrives, and lines may end in LF alone" {
    run -0 say 'POST http://a.test/echo HTTP/1.1\nConnection: close\nTransfer-Encoding: chunked\n\n2;x\nab\n1\nc\n0\n\n'
    same "${lines[-1]}" abc
}

@test "malformed and ambiguous requests get a 400, and reach no server" {
    post='POST http://a.test/echo HTTP/1.1\r\n'
    for request in junk '\x16\x03\x01' 'GET / HTTP/1.1' 'GET ftp://a.test/ HTTP/1.1' \
        'GET http://a.test/ HTTP/2' 'CONNECT a.test HTTP/1.1' 'CONNECT a.test:65616 HTTP/1.1' \
        'CONNECT a.test\0.b.test:80 HTTP/1.1' 'CONNECT 0x7f.1:80 HTTP/1.1' \
        'CONNECT a.test%00:80 HTTP/1.1' "$post A: b" "${post}A : b" "${post}A: b\rC: d" \
        "${post}Content-Length: -1" "${post}Content-Length: 1\r\nContent-Length: 2" \
        "${post}Content-Length: 1\r\nTransfer-Encoding: chunked"; do
        run -0 say "$request\r\n\r\n"
        contains "$request: ${lines[0]}" "HTTP/1.1 400"
    done
    same "$(<"$SEEN")" ""
    contains "$(say 'GET http://a.test@b.test/ HTTP/1.1\r\n\r\n')" "403 sbx denies b.test:80"
}

@test "a huge head gets a 431, and a slow one a 408 while others are served" {
    contains "$(say "GET http://a.test/$(printf %070000d 0) HTTP/1.1\r\n\r\n")" "HTTP/1.1 431"
    contains "$(say "GET http://a.test/ HTTP/1.1\r\n$(printf 'A: %d\\r\\n' {1..300})\r\n")" \
        "HTTP/1.1 431"
    run -0 sandbox --allow-host a.test bash -c 'exec 5<>/dev/tcp/127.0.0.1/3128
        for _ in {1..30}; do printf G; sleep 1; done >&5 & curl -sS a.test; head -n 1 <&5'
    contains "$output" $'hello\nHTTP/1.1 408'
}

@test "a failure after a refusal gets a hint, on a terminal only" {
    run -0 on_island script -qc 'sbx-run --allow-host a.test curl -s https://b.test' /dev/null
    contains "$output" "hint: b.test:443 was denied; add --allow-host b.test"
    run -56 sandbox --allow-host a.test curl -s https://b.test
    same "$output" ""
}

@test "an answer that breaks off does not look whole" {
    run -56 sandbox --allow-host a.test curl -s a.test/reset
    run -56 sandbox --allow-host a.test curl -s --proxytunnel a.test/reset
}

@test "a server that is not there gives a 502, which is no denial" {
    same "$(codes a.test:9 a.test:9)" 502
    same "$(report .denied)" "[]"
}

@test "the list of denials is capped, and the report says so" {
    run -0 reported --allow-host a.test curl -s 'h[1-1100].test'
    same "$(report '[(.denied | length), .truncated]')" "[1000,true]"
}

@test "it chains to the caller's proxy, whose password stays outside" {
    export http_proxy=http://u:p%40ss@localhost:3129 https_proxy=http://u:p%40ss@localhost:3129
    run -0 sandbox "${TRUST[@]}" --allow-host a.test sh -c \
        'curl -sS https://a.test b.test; cat /proc/[0-9]*/environ 2>/dev/null | tr "\0" " "'
    same "${lines[*]:0:2}" "hello sbx denies b.test:80; add --allow-host b.test"
    lacks "$output" 3129
    contains "$(<"$SEEN")" "credentials Basic $(printf u:p@ss | base64)"
    lacks "$(<"$SEEN")" b.test
    same "$(codes a.test a.test/echo)" 200
    contains "$(<"$SEEN")" "3129 GET http://a.test/echo"

    : >"$SEEN"
    same "$(no_proxy=x,.test codes a.test a.test)" 200
    lacks "$(<"$SEEN")" 3129
    https_proxy=socks5://u:secret@x refused 'https_proxy names no http:// proxy' --allow-host a.test
    lacks "$output" secret
}

@test "git clones through it" {
    need git
    git init -q source
    git -C source -c user.name=a -c user.email=a@a.test commit -q --allow-empty -m first
    git clone -q --bare source "$SITE/r.git"
    git -C "$SITE/r.git" update-server-info
    clone=(--ro "$CERTIFICATE" -e GIT_SSL_CAINFO="$CERTIFICATE" sh -ec
        'git clone -q https://a.test/r.git ~/r; git -C ~/r log --format=%s')
    run -128 sandbox --allow-host b.test "${clone[@]}"
    same "$(sandbox --allow-host a.test "${clone[@]}")" first
}

@test "pip installs through it" {
    need pip
    mkdir -p "$SITE/simple/tiny" tiny-1.dist-info
    echo 'print("imported")' >tiny.py
    printf 'Metadata-Version: 2.1\nName: tiny\nVersion: 1\n' >tiny-1.dist-info/METADATA
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' >tiny-1.dist-info/WHEEL
    touch tiny-1.dist-info/RECORD
    python3 -m zipfile -c "$SITE/simple/tiny/tiny-1-py3-none-any.whl" tiny*
    run -0 sandbox --ro "$CERTIFICATE" --allow-host a.test -C /tmp sh -ec 'pip -q install --cert "$0" \
        -i https://a.test/simple --target . tiny; python3 -c "import tiny"' "$CERTIFICATE"
    same "${lines[-1]}" imported
}

@test "apt downloads through it" {
    need apt-get
    echo package >"$SITE/tiny.deb"
    printf 'Package: tiny\nVersion: 1\nArchitecture: all\nFilename: ./tiny.deb\nSize: 8\nSHA256: %.64s\n' \
        "$(sha256sum "$SITE/tiny.deb")" >"$SITE/Packages"
    echo 'deb [trusted=yes] http://a.test/ ./' >sources
    run -0 sandbox --allow-host a.test -C /tmp sh -ec 'mkdir -p lists/partial; touch status
        set -- -o Dir::State=/tmp -o Dir::State::status=/tmp/status -o Dir::Cache=/tmp \
            -o Dir::Etc::SourceList="$0" -o APT::Architecture=all
        apt-get "$@" update; apt-get "$@" download tiny; cat tiny*.deb' "$PWD/sources"
    same "${lines[-1]}" package
}

# publish VERSION: makes that the one version of the npm package "tiny".
publish() {
    local package=$BATS_TEST_TMPDIR/package
    mkdir -p "$package/lib"
    echo "{\"name\": \"tiny\", \"version\": \"$1\", \"main\": \"lib/v.js\"}" >"$package/package.json"
    echo "module.exports = '$1'" >"$package/lib/v.js"
    tar -czf "$SITE/tiny-$1.tgz" -C "$BATS_TEST_TMPDIR" package
    jq --arg v "$1" '{name, "dist-tags": {latest: $v},
        versions: {($v): (. + {dist: {tarball: "https://a.test/tiny-\($v).tgz"}})}}' \
        "$package/package.json" >"$SITE/tiny"
}

@test "npm installs over an existing node_modules under --cow, and sbx-diff applies that" {
    need npm
    printf '%s\n' registry=https://a.test/ "cafile=$CERTIFICATE" audit=false >.npmrc
    echo '{"name": "app"}' >package.json
    publish 1.0.0
    sandbox -w --ro "$CERTIFICATE" --allow-host a.test npm install tiny@1
    publish 2.0.0
    sandbox --cow . --changes "$OUTSIDE/out.tar" --ro "$CERTIFICATE" --allow-host a.test \
        npm install tiny@2
    same "$(node -p 'require("tiny")')" 1.0.0
    contains "$(sbx-diff "$OUTSIDE/out.tar")" node_modules/tiny/lib/v.js
    sbx-diff --apply "$OUTSIDE/out.tar"
    same "$(node -p 'require("tiny")')" 2.0.0
}

# Starts a sandbox that has used the proxy, and sets $GATEWAY to the proxy's process.
start_with_gateway() {
    start --allow-host a.test sh -c 'curl -s a.test; echo ready; exec sleep "$0"' "$LONG"
    GATEWAY=$(pgrep --parent "$(pgrep -d, --parent "$RUNNER_PID")" -x sbx-gateway)
}

@test "the proxy has no capabilities, a filter and none of the caller's files" {
    start_with_gateway
    same "$(grep -E '^(CapPrm|NoNewPrivs|Seccomp):' "/proc/$GATEWAY/status" | cut -f 2 | xargs)" \
        "0000000000000000 1 2"
    lacks "$(cut -d ' ' -f 5 "/proc/$GATEWAY/mountinfo")" "$PWD"
    [[ $(readlink "/proc/$GATEWAY/ns/pid") != "$(readlink /proc/self/ns/pid)" ]]
    same "$(sbx-ls --json | jq '.. | .processes? // empty')" 1
}

@test "the proxy ends with its runner, and a run fails when its proxy dies" {
    start_with_gateway
    kill -KILL "$RUNNER_PID"
    wait_until not test -e "/proc/$GATEWAY/fd/3"
    start_with_gateway
    kill -KILL "$GATEWAY"
    finish 125
    contains "$output" "gateway ended unexpectedly"
    no_survivor
}

@test "bad rules and contradictions are refused with their cause" {
    refused 'leave out any scheme' --allow-host https://a.test
    refused 'give each host by itself' --allow-host a.test,b.test
    refused 'for all hosts use --net nat' --allow-host '*'
    refused 'not a port' --allow-host a.test:0
    refused 'not a host name' --allow-host ''
    refused 'does not go with --net host' --allow-host a.test --net host
    refused 'write both ports' -p 80
    refused 'only TCP' -p 53:53/udp
    refused 'the proxy of --allow-host has it' --allow-host a.test -p 7000:3128
    SBX_PASST=/nowhere refused passt --net nat
}

@test "the report's connections end after 1,000 hosts, and it says so" {
    run -0 reported --allow-host '*.deep.test' curl -sS 'http://h[1-1001].deep.test'
    same "${#lines[@]}" 1001
    same "$(report '[(.connections | length, .[-1].host), .truncated]')" '[1000,"h1000.deep.test",true]'
}

@test "connect() fails at once if the host refuses, and the socket can be used again" {
    run -0 sandbox --allow-host a.test:9 --allow-host a.test:2222 python3 -c 'import errno, socket
peer = socket.socket()
print(*(errno.errorcode.get(peer.connect_ex(("a.test", port))) for port in (9, 80, 2222, 2222)))
print(peer.recv(7).decode())'
    same "${lines[*]}" "ECONNREFUSED ECONNREFUSED None EISCONN welcome"
}

@test "a server of the sandbox's own comes before the host's on the same port" {
    run -0 sandbox --ro "$TOOLS" --allow-host 127.0.0.1:2222 bash -c 'head -n 1 </dev/tcp/127.0.0.1/2222
        read -r < <("$0" serve 2222); "$0" fetch 2222' "$TOOLS/greet.py"
    same "${lines[*]}" "welcome hello"
}

@test "the program and init have no capability, though the thread that diverts has one" {
    run -0 sandbox --allow-host a.test sh -c 'grep -h CapPrm /proc/self/status /proc/1/status | uniq
        cat /proc/1/task/*/environ 2>&1 | grep -c denied'
    same "$(xargs <<<"$output")" "CapPrm: 0000000000000000 2"
}

@test "where system calls are watched already, the proxy variables still work, with a warning" {
    rules=(--allow-host a.test --allow-host 127.0.0.1:8080)
    run -0 sandbox --nested --ro "$SBX_BUILD" "${rules[@]}" "$(command -v sbx-run)" "${rules[@]}" \
        curl -sS a.test 127.0.0.1:8080
    contains "${lines[0]}" "only clients that use the proxy variables"
    same "${lines[*]:1}" "hello hello"
}
