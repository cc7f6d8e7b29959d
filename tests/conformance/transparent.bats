# --allow-host for clients that know of no proxy.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load runner
load island

# Prints the greeting of each HOST/PORT, or "no".
GREET=(bash -c 'for place; do read -r word <"/dev/tcp/$place" || word=no; echo "$word"; done 2>/dev/null' bash)

@test "an allowed name resolves, and no other, and no query leaves for those" {
    island_open
    run -0 reported --allow-host a.test --allow-host '*.deep.test:2222' sh -c '
        for name in a.test A.Test. x.deep.test b.test deep.test; do
            getent ahostsv4 $name >/dev/null; echo $?; done'
    same "${lines[*]}" "0 0 0 2 2"
    same "$(<"$SEEN")" ""
    same "$(report '[.denied[].grant]')" '["--allow-host b.test","--allow-host deep.test"]'
    run -0 sandbox --allow-host b.test getent ahostsv4 b.test
}

@test "any client connects on an allowed port, and a denial names the rule that it lacks" {
    island_open
    places=(a.test/2222 b.test/2222 192.0.2.1/2222 private.test/2222)
    run -0 reported --explain --allow-host a.test:2222 --allow-host b.test \
        --allow-host private.test:2222 "${GREET[@]}" "${places[@]}"
    same "${lines[*]:0:4}" "welcome no no no"
    same "$(report '[.denied[] | select(.kind == "host").grant] | join(" ")')" \
        "--allow-host b.test:2222 --allow-host 192.0.2.1:2222 --allow-host 10.0.0.1:2222"
    contains "$output" "denied reaching b.test:2222; add --allow-host b.test:2222"
    lacks "$output" --net
    run -0 sandbox --allow-host={a.test,b.test,192.0.2.1,private.test,10.0.0.1}:2222 \
        "${GREET[@]}" "${places[@]}"
    same "${lines[*]}" "welcome welcome welcome welcome"
}

@test "an IPv6 address is reached if it is allowed" {
    [[ -e /proc/net/if_inet6 ]] || skip "this kernel has no IPv6"
    island_open
    same "$(reported --allow-host a.test "${GREET[@]}" 2001:db8:aa::1/2222)" no
    same "$(report '.denied[0].grant')" "--allow-host '[2001:db8:aa::1]:2222'"
    same "$(sandbox --allow-host '[2001:db8:aa::1]:2222' "${GREET[@]}" 2001:db8:aa::1/2222)" welcome
}

@test "--explain names the host without any rule, too" {
    island_open
    run -0 sandbox --explain "${GREET[@]}" a.test/2222 192.0.2.1/2222
    contains "$output" "add --allow-host a.test"
    contains "$output" "add --allow-host 192.0.2.1:2222"
    same "$(<"$SEEN")" ""
}

@test "without the proxy variables, TLS must still name the allowed host" {
    island_open
    fetch=("${TRUST[@]}" --allow-host a.test --allow-host b.test curl -sS --noproxy '*')
    run -35 reported "${fetch[@]}" --connect-to ::a.test: https://b.test
    same "$(report '.denied[0].target')" b.test:443
    lacks "$(<"$SEEN")" GET
    same "$(sandbox "${fetch[@]}" https://b.test)" hello
}

@test "the sandbox's own ports stay its own, beside allowed ones" {
    island_open
    mkdir own
    echo own >own/index.html
    run -0 sandbox --allow-host a.test --allow-host 127.0.0.1:8080 bash -c '
        read -r < <(exec python3 -um http.server -b 0.0.0.0 -d own 80 2>/dev/null)
        curl -sS localhost 127.0.0.1:8080 localhost:8080
        curl -sS --noproxy "*" a.test
        curl -s 127.0.0.1:8443; echo $?'
    same "${lines[*]}" "own hello hello hello 7"
}

@test "a process with another uid connects too" {
    is_root || skip "only for root"
    island_open
    same "$(sandbox --root --allow-host a.test:2222 setpriv --reuid 1 "${GREET[@]}" a.test/2222)" welcome
}

@test "keep-alive and WebSockets work, with the proxy variables and without" {
    island_open
    for variable in http_proxy=http://127.0.0.1:3128 http_proxy=; do
        run -0 sandbox -e $variable --ro "$TOOLS" --allow-host a.test --allow-host b.test sh -ec '
            curl -sS a.test/port a.test/port b.test/port | uniq -c | cut -c 7
            "$0" http://a.test/socket there' "$TOOLS/websocket.py"
        same "${lines[*]}" "2 1 hello there"
    done
}

@test "1,000 connections are open at once" {
    island_open
    run -0 sandbox --allow-host a.test:2222 python3 -c 'import resource, socket
resource.setrlimit(resource.RLIMIT_NOFILE, (2000, 2000))
address = socket.gethostbyname("a.test")
peers = [socket.create_connection((address, 2222), 120) for _ in range(1000)]
print(sum(peer.recv(8) == b"welcome\n" for peer in peers))'
    same "$output" 1000
}

@test "beside --net nat a rule leads to the host's loopback, and to a name that only the host knows" {
    need_nat
    island_open
    places=(a.test/2222 127.0.0.1/2222 private.test/2222)
    run -0 sandbox --net nat --allow-host={a.test,127.0.0.1,private.test,10.0.0.1}:2222 \
        "${GREET[@]}" "${places[@]}"
    same "${lines[*]}" "welcome welcome welcome"
    run -0 sandbox --net nat --allow-host b.test "${GREET[@]}" "${places[@]:1}"
    same "${lines[*]}" "no no"
}
