# --net nat. The packet filter's own cases are in ../unit/nat.c.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load runner
load island

# The island becomes a host, 203.0.113.2 and 2001:db8:1::2, whose router is a second namespace. That
# one is also its neighbour (.7, ::7), a private network (10.9.0.1) and the internet (192.0.2.1,
# 2001:db8:ff::1). Both serve port 8000. Each argument is a version of IP to give a default route.
link_open() {
    local serve=(python3 -u -m http.server --bind :: --directory) said=$BATS_TEST_TMPDIR/link
    need_nat
    [[ -e /proc/net/if_inet6 ]] || skip "this kernel has no IPv6"
    island_open
    "${ISLAND[@]}" "${serve[@]}" "$SITE" 8000 >"$said.host" 2>&1 3>&- &
    "${ISLAND[@]}" unshare --net sh -ec 'ip link set lo up
        ip link add wire type veth peer name wire netns "$0"
        for a in 203.0.113.1/24 203.0.113.7/24 10.9.0.1 192.0.2.1; do ip address add $a dev wire; done
        for a in 1::1/64 1::7/64 ff::1; do ip address add 2001:db8:$a dev wire nodad; done
        ip link set wire up
        exec "$@"' "${ISLAND[2]}" "${serve[@]}" "$SITE" 8000 >"$said.router" 2>&1 3>&- &
    ROUTER=$!
    wait_until grep -qs Serving "$said.host"
    wait_until grep -qs Serving "$said.router"
    on_island sh -ec 'ip link delete out; ip address delete 192.0.2.1/32 dev lo
        ip address add 203.0.113.2/24 dev wire
        for a in 2001:db8:1::2 fe80::2; do ip address add $a/64 dev wire nodad; done
        ip link set wire up
        for version; do
            case $version in
            4) ip route add default via 203.0.113.1 ;;
            6) ip route add default via 2001:db8:1::1 ;;
            esac
        done' sh "$@"
}

# Prints curl's status for each host: 0 if it was reached, 7 if it was refused, 28 if it hung.
TRY=(sh -c 'for host; do curl -gs -m 20 --noproxy "*" -o /dev/null "$host:8000"; echo $?; done' sh)

@test "--net nat reaches the internet, and not the host or its networks" {
    link_open 4 6
    near=(10.9.0.1 10.0.0.1 169.254.7.7 203.0.113.{1,2,7} '[2001:db8:1::'{1,2,7}']')
    run -0 reported --net nat "${TRY[@]}" a.test '[2001:db8:ff::1]' "${near[@]}"
    same "${lines[*]}" "0 0 7 7 7 7 7 7 7 7 7"
    same "$(report '.denied[0]')" \
        '{"kind":"host","target":"10.9.0.1:8000","count":1,"grant":"--allow-host 10.9.0.1:8000"}'
    same "$(report '.denied | length')" 9
    rules=("${near[@]/#/--allow-host=}")
    run -0 sandbox --net nat "${rules[@]/%/:8000}" "${TRY[@]}" a.test "${near[@]}"
    same "${lines[*]}" "0 0 0 0 0 0 0 0 0 0"
}

@test "beside --net nat a rule opens one port, and the proxy reaches what packets do" {
    link_open 4
    run -0 sandbox --explain --net nat --allow-host 203.0.113.2:8080 --allow-host 127.0.0.1:8080 \
        --allow-host private.test sh -c 'curl -sS a.test:8000 203.0.113.2:8080 127.0.0.1:8080
        curl -sS 203.0.113.7:8000 private.test
        curl -sS --noproxy "*" 203.0.113.2:8080/zeros/3000000 | wc -c
        curl -s --noproxy "*" 203.0.113.2:8000; echo $?
        curl -s --noproxy "*" -m 1 --interface eth0 127.0.0.1:80; exit 0'
    same "${lines[*]:0:4}" "hello hello hello sbx denies 203.0.113.7:8000; add --allow-host 203.0.113.7:8000"
    contains "${lines[4]}" "add --allow-host 10.0.0.1"
    same "${lines[*]:5:2}" "3000000 7"
    contains "$output" "denied reaching 203.0.113.2:8000; add --allow-host 203.0.113.2:8000"
    same "$(grep -c '^80' "$SEEN")" 3
}

@test "--net nat closes an address that the host gains, and a link that it joins" {
    link_open 4 6
    nsenter_router() { on_island nsenter --target "$ROUTER" --net "$@"; }
    nsenter_router ip address add 198.51.100.9 dev wire
    mkfifo "$BATS_TEST_TMPDIR/go"
    hosts=(192.0.2.1 '[2001:db8:ff::1]' 198.51.100.9)
    {
        wait_until awk 'END { exit NR < 3 }' "$BATS_TEST_TMPDIR/out"
        on_island sh -ec 'ip address add 192.0.2.1 dev lo; ip address add 2001:db8:ff::1 dev lo
            ip route add 198.51.100.0/24 dev wire' >&2
        echo
    } >"$BATS_TEST_TMPDIR/go" 3>&- &
    sandbox --net nat sh -c '"$@"; read -r _; "$@"' sh "${TRY[@]}" "${hosts[@]}" \
        >"$BATS_TEST_TMPDIR/out" <"$BATS_TEST_TMPDIR/go"
    same "$(xargs <"$BATS_TEST_TMPDIR/out")" "0 0 0 7 7 7"
}

@test "--net nat works on a host with one version of IP, and fails the other at once" {
    link_open 6
    both=(sh -c 'getent ahostsv4 a.test | grep -c STREAM; "$@"' sh "${TRY[@]}" 192.0.2.1
        '[2001:db8:ff::1]')
    run -0 reported --net nat "${both[@]}"
    same "${lines[*]} $(report '.denied | length')" "1 7 0 0"
    on_island sh -ec 'ip -6 route delete default; ip route add default via 203.0.113.1'
    run -0 reported --net nat "${both[@]}"
    same "${lines[*]} $(report '.denied | length')" "1 0 7 0"
}

@test "--net nat fails a denied datagram at once, and passes it with a rule" {
    link_open 4
    send=(bash -c 'exec 3<>/dev/udp/203.0.113.7/9; echo >&3; read -r -t 20 <&3')
    run -1 reported --net nat "${send[@]}"
    same "$(report '[.denied[].target]')" '["203.0.113.7:9"]'
    reported --net nat --allow-host 203.0.113.7:9 bash -c 'echo >/dev/udp/203.0.113.7/9'
    same "$(report '.denied | length')" 0
}
