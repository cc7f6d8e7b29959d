#!/usr/bin/python3
"""Usage: web.py FOLDER LOG PEM

A small internet, for a network namespace of its own. It prints "ready", serves until it is
killed, and appends a line to LOG for each request.

80, 8080   HTTP: the files of FOLDER; /echo repeats the request; /zeros/N gives N bytes;
           /reset breaks off; /port gives the client's port; /key logs the Authorization field;
           /drip, /gzip, /spellings and /socket echo that field in other ways
           /pieces/TEXT gives "say TEXT" and a line end as two chunks
2222       a server that speaks first, and then repeats what it gets
443, 8443  the same over TLS, with the key and certificate in PEM
3129       a proxy that takes every host for 192.0.2.1
53         DNS, on the loopback: every name is 192.0.2.1
"""

import base64
import functools
import gzip
import hashlib
import http.server
import json
import os
import shutil
import socket
import socketserver
import ssl
import sys
import threading
import time
import urllib.parse

FOLDER, LOG, PEM = sys.argv[1:]
PUBLIC = "192.0.2.1"


def log(text):
    with open(LOG, "a") as file:
        print(text, file=file)


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 4096
    address_family = socket.AF_INET6 if os.path.exists("/proc/net/if_inet6") else socket.AF_INET

    def handle_error(self, *_):
        pass


class Site(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        log(f"{self.server.server_port} {self.requestline}")

    def begin(self, length):
        self.send_response(200)
        self.send_header("Content-Length", str(length))
        self.end_headers()

    def read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def do_POST(self):
        text = f"{self.requestline}\n{self.headers}".encode() + self.read_body()
        self.begin(len(text))
        self.wfile.write(text)

    def answer(self, body, *fields):
        self.send_response(200)
        for field in (*fields, ("Content-Length", str(len(body)))):
            self.send_header(*field)
        self.end_headers()
        self.wfile.write(body)

    def drip(self, key):
        """A byte in each chunk. The end comes only once the file "go" is there."""
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for byte in key + b"\n":
            self.wfile.write(b"1\r\n%c\r\n" % byte)
            time.sleep(0.002)
        while not os.path.exists(f"{FOLDER}/go"):
            time.sleep(0.02)
        self.wfile.write(b"4\r\nend\n\r\n0\r\nX-Key: %s\r\n\r\n" % key)

    def websocket(self, key):
        """Answers one short message with that message and the key, in two frames."""
        proof = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.send_response(101)
        self.send_header("Upgrade", self.headers["Upgrade"])
        self.send_header("Connection", self.headers["Connection"])
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(hashlib.sha1(proof.encode()).digest()).decode())
        self.end_headers()
        length, mask = self.rfile.read(2)[1] & 127, self.rfile.read(4)
        text = bytes(byte ^ mask[i % 4] for i, byte in enumerate(self.rfile.read(length))) + key
        for first, part in (1, text[:-3]), (128, text[-3:]):
            self.wfile.write(bytes([first, len(part)]) + part)
        self.close_connection = True

    def do_GET(self):
        key = self.headers.get("Authorization", "").encode()
        if key:
            log(f"key {self.headers['Host']} {key.decode()}")
        if self.path.endswith("/echo"):
            self.do_POST()
        elif self.path == "/key":
            self.answer(b"noted\n")
        elif self.path == "/port":
            self.answer(b"%d\n" % self.client_address[1])
        elif self.path == "/drip":
            self.drip(key)
        elif self.path.startswith("/pieces/"):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            for piece in b"say " + self.path[8:].encode(), b"\n", b"":
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        elif self.path == "/gzip":
            self.answer(gzip.compress(key), ("Content-Encoding", "gzip"))
        elif self.path == "/spellings":
            text = key.decode()
            spellings = [urllib.parse.quote(text, ""), json.dumps(text).replace("/", "\\/")]
            spellings += [base64.b64encode(b" " * shift + key).decode() for shift in range(3)]
            self.answer("\n".join(spellings).encode(), ("X-Key", text))
        elif self.path == "/socket":
            self.websocket(key)
        elif self.path == "/reset":
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\npart")
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1" + bytes(7))
            os.close(self.connection.detach())
        elif self.path.startswith("/zeros/"):
            size = int(self.path.split("/")[2])
            self.begin(size)
            self.wfile.write(bytes(size))
        else:
            super().do_GET()


class Greeter(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"welcome\n")
        shutil.copyfileobj(self.connection.makefile("rb", 0), self.wfile)


class Proxy(Site):
    def do_CONNECT(self):
        log(f"credentials {self.headers['Proxy-Authorization']}")
        server = socket.create_connection((PUBLIC, int(self.path.split(":")[1])))
        self.send_response(200)
        self.end_headers()
        sides = [side.makefile("rwb", 0) for side in (self.connection, server)]
        threading.Thread(target=shutil.copyfileobj, args=sides, daemon=True).start()
        shutil.copyfileobj(*reversed(sides))
        self.close_connection = True


def answer_names(server):
    while True:
        query, client = server.recvfrom(512)
        end = query.index(0, 12) + 5
        log(f"lookup {bytes(byte if byte > 32 else 46 for byte in query[13:end - 5]).decode()}")
        record = b"\xc0\x0c\0\1\0\1\0\0\0\1\0\4" + socket.inet_aton(PUBLIC)
        record *= query[end - 3] == 1
        head = query[:2] + b"\x81\x80\0\1\0" + bytes([bool(record)]) + bytes(4)
        server.sendto(head + query[12:end] + record, client)


def main():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(PEM)
    if os.readlink("/proc/self/ns/net") == os.environ["HOST_NETWORK"]:
        sys.exit("web.py: this is the host's network")
    for port in 80, 8080, 443, 8443, 3129, 2222:
        handler = functools.partial(Proxy if port == 3129 else Site, directory=FOLDER)
        server = Server(("", port), Greeter if port == 2222 else handler)
        if port % 1000 == 443:
            server.socket = tls.wrap_socket(server.socket, True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, daemon=True).start()
    names = socket.socket(type=socket.SOCK_DGRAM)
    names.bind(("127.0.0.53", 53))
    print("ready", flush=True)
    answer_names(names)


main()
