#!/usr/bin/env bats
# --secret with real clients and bad input, and the ways to name a private CA.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load conformance/runner
load conformance/island

eval "conformance_$(declare -f setup)"
setup() {
    conformance_setup
    island_open
    export KEY='sk-7f3a/9b1c+5e8d2046' SSL_CERT_FILE=$CERTIFICATE
}

keyed() {
    sandbox --secret KEY@a.test "$@"
}

# sent COUNT: that many requests have brought the value to a.test.
sent() {
    same "$(grep -cxF "key a.test Bearer $KEY" "$SEEN")" "$1"
}

basic() {
    printf 'Basic %s' "$(printf %s "$1" | base64)"
}

@test "an echo has the placeholder in place of the value, in a body, a field or a trailer" {
    touch "$SITE/go"
    run -0 keyed sh -c 'echo "$KEY"
        curl -sSi -H "Authorization: Bearer $KEY" https://a.test/echo https://a.test/drip'
    sent 2
    lacks "$output" "$KEY"
    same "$(grep -cF "Bearer ${lines[0]}" <<<"$output")" 3
}

@test "an echo in Base64, in a URL or in JSON is replaced too, and a compressed one is refused" {
    run -0 keyed sh -c 'curl -sS -H "Authorization: Bearer $KEY" https://a.test/spellings'
    same "${#lines[@]}" 5
    lacks "$output$(for line in "${lines[@]:2}"; do base64 -d <<<"$line"; done)" 9b1c
    contains "$(keyed sh -c 'curl -sS --compressed -H "Authorization: $KEY" https://a.test/gzip')" \
        "cannot check a compressed answer"
    run -0 keyed curl -sS --compressed -r 0-5 https://a.test/echo
    contains "$output" "Accept-Encoding: identity"
    lacks "$output" Range
}

@test "Basic credentials get the value, and their echo does not have it" {
    run -0 keyed sh -c 'echo "$KEY"; curl -sS -u "me:$KEY" https://a.test/echo'
    contains "$(<"$SEEN")" "$(basic "me:$KEY")"
    contains "$output" "$(basic "me:${lines[0]}")"
}

@test "only headers get the value: not the URL, nor the body" {
    run -0 keyed sh -c 'echo "$KEY"; curl -sS -d "$KEY" "https://a.test/$KEY/echo" | cksum
        curl -sS "https://a.test/$KEY" >/dev/null'
    contains "$(<"$SEEN")" "GET /${lines[0]}"
    lacks "$(<"$SEEN")" "$KEY"
}

@test "a streamed reply arrives before its end" {
    run -0 keyed --rw "$SITE" sh -c 'curl -sSN -H "Authorization: Bearer $KEY" https://a.test/drip |
        { read -r _; touch "$0/go"; cat; }' "$SITE"
    same "$output" end
}

@test "a guess at the value is cut into the same pieces, right or wrong" {
    guess() { keyed curl -sS --raw "https://a.test/pieces/$1" | tr -d '\r' | xargs; }
    same "$(guess sk-7)" "4 say 5 sk-7 0"
    same "$(guess sk-8)" "4 say 5 sk-8 0"
}

@test "a sandbox cannot choose the CAs or the secret's file of a later run" {
    openssl x509 -in "$CERTIFICATE" -out ca.crt
    SSL_CERT_FILE=ca.crt read_only -w sh -c 'echo >>ca.crt'
    sandbox -w sh -c 'echo >>ca.crt'
    echo other-value >"$OUTSIDE/other"
    ln -s "$OUTSIDE/other" key
    refused 'a link that a sandbox can change' -w --secret KEY@a.test --secret-file KEY=key
    keyed --secret-file KEY=key true
}

@test "keep-alive, large bodies and WebSockets work where TLS is opened" {
    head -c 5000000 /dev/urandom >"$SITE/data"
    run -0 keyed --ro "$TOOLS" sh -ec 'curl -sS https://a.test/port https://a.test/port | uniq | wc -l
        curl -sS https://a.test/data | curl -sS -T - -X POST https://a.test/echo | tail -c 5000000 | cksum
        echo "hello Bearer $KEY"; "$0" https://a.test/socket "Bearer $KEY"' "$TOOLS/websocket.py"
    same "${lines[*]:0:2}" "1 $(cksum <"$SITE/data")"
    same "${lines[3]}" "${lines[2]}"
    sent 1
}

@test "a server that cannot be verified gets no request" {
    ask=(sh -c 'curl -sSk -H "Authorization: Bearer $KEY" "$0"')
    contains "$(SSL_CERT_FILE='' keyed "${ask[@]}" https://a.test/key)" "sbx cannot verify a.test"
    contains "$(sandbox --secret KEY@c.test "${ask[@]}" https://c.test/key)" "hostname mismatch"
    lacks "$(<"$SEEN")" GET
    keyed "${ask[@]}" https://a.test/key
    sent 1
}

@test "a request within the tunnel must name the same host" {
    run -0 keyed --allow-host b.test sh -c 'for host in b.test a.test; do
        curl -sS -H "Host: $host" -H "Authorization: Bearer $KEY" https://a.test/key; done'
    same "${lines[*]}" "sbx denies a request whose Host is not a.test noted"
    same "$(grep -c '^key' "$SEEN")" 1
}

@test "each secret goes only to its own host and port" {
    OTHER=other-value-1234 run -0 keyed --secret OTHER@b.test --allow-host a.test:8443 sh -c '
        curl -sS -H "Authorization: $KEY $OTHER" https://a.test/key https://b.test/key \
            https://a.test:8443/key'
    same "$(grep -F "$KEY" "$SEEN" | cut -d ' ' -f 2)" a.test
    same "$(grep other-value "$SEEN" | cut -d ' ' -f 2)" b.test
}

@test "only a secret's host has its TLS opened, by a CA of this run that can vouch for no other" {
    run -0 keyed --allow-host b.test sh -c 'for host in a.test b.test; do
        curl -sv https://$host 2>&1 | grep -o "issuer: CN=[a-z]*"; done
        openssl x509 -in "$SSL_CERT_FILE" -noout -subject -ext nameConstraints,basicConstraints'
    same "${lines[*]:0:2}" "issuer: CN=sbx issuer: CN=island"
    contains "$(xargs <<<"$output")" \
        "pathlen:0 X509v3 Name Constraints: critical Permitted: DNS:a.test Excluded: IP:0.0.0.0/0.0.0.0 IP:0"
    lacks "$(keyed sh -c 'openssl x509 -in "$SSL_CERT_FILE" -noout -subject')" "${lines[2]}"
}

@test "plain HTTP gets the value only on the loopback" {
    ask=(sh -c 'for option in "" "*"; do
        curl -sS --noproxy "$option" -H "Authorization: Bearer $KEY" "$0"; done')
    sandbox --secret KEY@private.test --allow-host 10.0.0.1 "${ask[@]}" private.test/key
    lacks "$(<"$SEEN")" "$KEY"
    for url in 127.0.0.1:8080 localhost:8080 https://localhost:8443; do
        sandbox --secret "KEY@${url#*//}" "${ask[@]}" $url/key
    done
    same "$(grep -cF "$KEY" "$SEEN")" 6
}

@test "it goes through the caller's proxy, which sees only TLS" {
    export http_proxy=http://localhost:3129 https_proxy=http://localhost:3129
    keyed sh -c 'curl -sS -H "Authorization: Bearer $KEY" https://a.test/key http://a.test/echo'
    contains "$(<"$SEEN")" "3129 CONNECT a.test:443"
    sent 1
}

@test "an image trusts the run's CA, and keeps its own bundle" {
    need busybox
    mkdir -p root/{bin,etc/ssl/certs}
    cp "$(command -v busybox)" root/bin/sh
    echo own >root/etc/ssl/certs/ca-certificates.crt
    tar -cf "$OUTSIDE/image.tar" -C root .
    run -0 keyed --image "$OUTSIDE/image.tar" /bin/sh -c 'cat /etc/ssl/certs/* "$SSL_CERT_FILE"'
    same "${lines[0]}" own
    contains "$(openssl x509 -noout -subject <<<"$output")" "sbx CA"
}

@test "git sends it as a password" {
    need git
    git init -q --bare "$SITE/r.git"
    git -C "$SITE/r.git" update-server-info
    keyed sh -c 'git -c http.extraHeader="Authorization: Basic $(printf "me:%s" "$KEY" | base64)" \
        ls-remote https://a.test/r.git'
    contains "$(<"$SEEN")" "$(basic "me:$KEY")"
}

@test "Python's requests, httpx and urllib send it" {
    keyed /usr/bin/python3 -c 'import httpx, os, requests, urllib.request as plain
url, headers = "https://a.test/key", {"Authorization": "Bearer " + os.environ["KEY"]}
requests.get(url, headers=headers).raise_for_status()
httpx.get(url, headers=headers).raise_for_status()
plain.urlopen(plain.Request(url, headers=headers))'
    sent 3
}

@test "Node sends it" {
    need node
    run -0 keyed -e NODE_USE_ENV_PROXY= node -e 'fetch("https://a.test/key",
        {headers: {Authorization: "Bearer " + process.env.KEY}}).then(r => r.text()).then(console.log)'
    sent 1
}

@test "Go sends it" {
    need go
    cat >main.go <<'END'
package main
import ("net/http"; "os")
func main() {
    request, _ := http.NewRequest("GET", "https://a.test/key", nil)
    request.Header.Set("Authorization", "Bearer "+os.Getenv("KEY"))
    if _, err := http.DefaultClient.Do(request); err != nil { panic(err) }
}
END
    GOCACHE=$BATS_TEST_TMPDIR/go CGO_ENABLED=0 go build -o client main.go
    keyed ./client
    keyed -e https_proxy= -e HTTPS_PROXY= ./client
    sent 2
}

@test "Java sends it, and trusts a private CA without a secret too" {
    need java
    cat >Client.java <<'END'
import java.net.*;
import java.net.http.*;
class Client {
    public static void main(String[] words) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(words[0]))
            .header("Authorization", "Bearer " + System.getenv("KEY")).build();
        System.out.print(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());
    }
}
END
    keyed java Client.java https://a.test/key
    sent 1
    same "$(sandbox --allow-host b.test java Client.java https://b.test/ 2>/dev/null)" hello
    # Without the system's store, the whole bundle is converted.
    is_root || return 0
    on_island mount -t tmpfs none /etc/ssl/certs/java
    run -0 keyed keytool -list -storepass changeit -keystore /etc/sbx-trust/cacerts
    (($(grep -c trustedCertEntry <<<"$output") > 100))
}

@test "a secret's file may be saved in any usual way, and a policy names it from its own folder" {
    mkdir "$OUTSIDE/settings"
    echo '{"secret": ["KEY@a.test"], "secret-file": ["KEY=key.txt"]}' >"$OUTSIDE/settings/p.json"
    for format in '%s' '%s\n' '%s\r\n' '\xef\xbb\xbf%s\r\n' '\n %s \n\n'; do
        # shellcheck disable=SC2059
        printf "$format" "$KEY" >"$OUTSIDE/settings/key.txt"
        KEY=unused-value sandbox --policy "$OUTSIDE/settings/p.json" sh -c \
            'curl -sS -H "Authorization: Bearer $KEY" https://a.test/key'
    done
    sent 5
    lacks "$(sbx-run --policy "$OUTSIDE/settings/p.json" --print-policy)" "$KEY"
}

@test "bad secrets are refused with their cause, and never with their value" {
    refused 'expected NAME@HOST' --secret "KEY=$KEY@a.test"
    lacks "$output" "$KEY"
    refused 'expected NAME@HOST' --secret KEY
    refused 'takes no wildcard' --secret 'KEY@*.test'
    refused '--secret UNSET: it is not set' --secret UNSET@a.test
    KEY='' refused 'its value is empty' --secret KEY@a.test
    KEY=abc refused 'from 6 to 8192 bytes' --secret KEY@a.test
    KEY=$'first\r\nX-More: 1' refused 'line break' --secret KEY@a.test
    refused 'cannot give it a value' --secret KEY@a.test -e KEY=other
    refused 'does not go with --net host' --secret KEY@a.test --net host
    refused 'has no host' --secret-file KEY=key.txt
    refused "cannot read '$PWD/key.txt'" --secret KEY@a.test --secret-file KEY=key.txt
    iconv -t UTF-16 <<<"$KEY" >key.txt
    refused 'save it as UTF-8' --secret KEY@a.test --secret-file KEY=key.txt
    refused 'has more than 8192 bytes' --secret KEY@a.test --secret-file KEY=/dev/zero
}

@test "a private CA counts however the caller names it" {
    unset SSL_CERT_FILE
    export HOME=$OUTSIDE/home
    mkdir -p "$HOME"/{.config/pip,.cargo} "$OUTSIDE/folder"
    sed 's/$/\r/' "$CERTIFICATE" >"$OUTSIDE/folder/abc.0"
    fetch=(--allow-host a.test curl -sS https://a.test)
    run -60 sandbox "${fetch[@]}"
    for name in {CURL,REQUESTS,AWS}_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO PIP_CERT npm_config_cafile; do
        same "$name $(export "$name=$CERTIFICATE" && sandbox "${fetch[@]}")" "$name hello"
    done
    same "$(SSL_CERT_DIR=/nowhere:$OUTSIDE/folder sandbox "${fetch[@]}")" hello
    for setting in '.npmrc cafile=%s' '.config/pip/pip.conf [global]\ncert = %s' \
        '.gitconfig [http "https://a.test"]\nsslCAInfo = %s' '.cargo/config.toml [http]\ncainfo = "%s"'; do
        # shellcheck disable=SC2059
        printf "${setting#* }\n" "$CERTIFICATE" >"$HOME/${setting%% *}"
        same "$setting $(unset CARGO_HOME PIP_CONFIG_FILE XDG_CONFIG_HOME && sandbox "${fetch[@]}")" "$setting hello"
        rm "$HOME/${setting%% *}"
    done
}
