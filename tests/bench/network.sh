# The row for --allow-host and --secret.
# shellcheck shell=bash disable=SC2154,SC2016 # run sets the shared variables

# Serves as many bytes as the path says, on two ports: plainly, and over TLS.
SERVE='import socket, ssl, sys, threading
def answer(client):
    with client:
        request = client.recv(9999)
        size = int(request.split()[1].split(b"/")[-1]) if request else 0
        client.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n" % size)
        for left in range(size, 0, -len(DATA)):
            client.sendall(DATA[:left])
def serve(server):
    while True:
        threading.Thread(target=answer, args=[server.accept()[0]]).start()
DATA = memoryview(ssl.RAND_bytes(1 << 20))
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(sys.argv[1])
plain, secure = (socket.create_server(("127.0.0.1", 0), backlog=4096) for _ in range(2))
print(plain.getsockname()[1], secure.getsockname()[1], flush=True)
threading.Thread(target=serve, args=[plain]).start()
serve(tls.wrap_socket(secure, True, do_handshake_on_connect=False))'

# Opens COUNT connections to PORT before it uses any, and prints how many fail.
CROWD='import resource, socket, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (2000, 2000))
clients = [socket.create_connection(("127.0.0.1", sys.argv[2])) for _ in range(int(sys.argv[1]))]
for client in clients:
    client.sendall(b"GET /65536 HTTP/1.0\r\n\r\n")
print(sum(len(client.makefile("rb").read()) < 65536 for client in clients))'

# Prints the median time of looking up each NAME, connecting to PORT and getting an empty answer.
VISIT='import socket, statistics, sys, time
def visit():
    start = time.perf_counter()
    for name in sys.argv[2:]:
        socket.getaddrinfo(name, None)
    with socket.create_connection(("127.0.0.1", sys.argv[1])) as client:
        client.sendall(b"GET /0 HTTP/1.0\r\n\r\n")
        client.recv(99)
    return time.perf_counter() - start
print(statistics.median(visit() for _ in range(1000)))'

row_proxy() {
    local size=$((1024 / shrink)) port secure direct through pem=$out/server.pem
    local -x KEY=0123456789abcdefghijABCDEFGHIJ0123456789
    need curl openssl
    unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
    measure 100 'sbx-run true' 'sbx-run --allow-host a.test true' 'sbx-run --secret KEY@a.test true'
    record 'start, --allow-host' seconds "${medians[1]}" 'no options' "${medians[0]}" 1.15
    record 'start, --secret' seconds "${medians[2]}" 'no options' "${medians[0]}" 1.5

    "${as[@]}" openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench \
        -addext subjectAltName=IP:127.0.0.1 -keyout "$pem" -out "$pem" 2>/dev/null
    mkfifo "$out/port"
    /usr/bin/python3 -c "$SERVE" "$pem" >"$out/port" 2>/dev/null &
    idle+=($!)
    read -r port secure <"$out/port"
    local allowed=(sbx-run --allow-host "127.0.0.1:$port" --allow-host a.test)
    direct=$("${as[@]}" /usr/bin/python3 -c "$VISIT" "$port" localhost)
    through=$("${as[@]}" "${allowed[@]}" /usr/bin/python3 -c "$VISIT" "$port" localhost a.test)
    record 'a look-up and connection add' seconds "$(jq -n "$through - $direct")" '1 ms' 0.001 1

    local fetch="curl -fsS -o /dev/null http://127.0.0.1:$port/$((size << 20))"
    measure 2 "$fetch" "${allowed[*]} $fetch" "${allowed[*]} $fetch --noproxy none"
    record "$size MiB, diverted" seconds "${medians[1]}" direct "${medians[0]}" 1.5
    record "$size MiB by the proxy" seconds "${medians[2]}" direct "${medians[0]}" 1.5
    fetch="curl -fsS -o /dev/null https://127.0.0.1:$secure/$((size << 20))"
    measure 1 "$fetch --cacert $pem" "env SSL_CERT_FILE=$pem sbx-run --secret KEY@127.0.0.1:$secure $fetch"
    record "$size MiB, TLS opened" seconds "${medians[1]}" 'direct, TLS' "${medians[0]}" 2.5
    record 'failed of 1,000 connections' count \
        "$("${as[@]}" "${allowed[@]}" /usr/bin/python3 -c "$CROWD" 1000 "$port")" none 0 1
    stop_idle
}
