# An island: a network namespace that stands in for the host's, with web.py as its internet.
# Sandboxes start there, so no test can reach another machine.
#
# Every name is 192.0.2.1, but for private.test (10.0.0.1), near.test (169.254.7.7) and localhost.
#
# shellcheck shell=bash disable=SC2016,SC2034,SC2154

# island_open: serves $SITE, logs to $SEEN, and makes `sandbox` and its kin start there.
island_open() {
    local enter=(unshare --net --mount) folder=$BATS_TEST_TMPDIR/island
    need curl ip nsenter openssl || return
    SITE=$folder/site SEEN=$folder/seen CERTIFICATE=$BATS_FILE_TMPDIR/public/all.pem
    mkdir -p "$SITE" "${CERTIFICATE%/*}"
    echo hello >"$SITE/index.html"
    : >"$SEEN"
    printf '%s\n' '127.0.0.1 localhost' '10.0.0.1 private.test' '169.254.7.7 near.test' \
        >"$folder/hosts"
    echo 'nameserver 127.0.0.53' >"$folder/resolv.conf"
    [[ -e $CERTIFICATE ]] || island_certify 2>/dev/null
    unset {http,https,all,no}_proxy {HTTP,HTTPS,ALL,NO}_PROXY
    # shellcheck disable=SC2046
    unset $(compgen -e | grep -E 'CERT|_CA|SSL_ROOTS')

    is_root || enter+=(--map-current-user --keep-caps)
    HOST_NETWORK=$(readlink /proc/self/ns/net) "${enter[@]}" sh -ec '
        ip link set lo up
        for address in 192.0.2.1 10.0.0.1 169.254.7.7; do ip address add $address/32 dev lo; done
        ip address add 2001:db8:aa::1/128 dev lo 2>/dev/null || true
        if ip tuntap add out mode tap 2>/dev/null; then
            ip address add 198.51.100.2/24 dev out
            ip link set out up
            ip route add default via 198.51.100.1
        fi
        mount --bind "$0/hosts" /etc/hosts
        mount --bind "$0/resolv.conf" /etc/resolv.conf
        exec "$@"' "$folder" "$TOOLS/web.py" "$SITE" "$SEEN" "$CERTIFICATE" >"$folder/said" 3>&- &
    ISLAND=(nsenter --target $! --net --mount --wd="$PWD")
    is_root || ISLAND+=(--user --preserve-credentials)
    wait_until grep -qs ready "$folder/said"
    TRUST=(--ro "${CERTIFICATE%/*}" -e "CURL_CA_BUNDLE=$CERTIFICATE")
}

# Makes $CERTIFICATE, with the servers' key and certificate and then their CA.
island_certify() {
    local new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes)
    local ca=$BATS_FILE_TMPDIR/ca.pem
    "${new[@]}" -subj '/CN=island CA' -addext keyUsage=keyCertSign -keyout "$ca" -out "$ca"
    "${new[@]}" -subj /CN=test -CA "$ca" -addext basicConstraints=critical,CA:false \
        -addext 'subjectAltName=DNS:a.test,DNS:b.test,DNS:*.deep.test,DNS:localhost,IP:192.0.2.1' \
        -keyout "$CERTIFICATE" -out "$CERTIFICATE"
    openssl x509 -in "$ca" >>"$CERTIFICATE"
}

on_island() {
    bounded "${ISLAND[@]}" "$@"
}

need_nat() {
    need passt || return
    [[ -w /dev/net/tun ]] || skip "/dev/net/tun is closed to this user"
}
