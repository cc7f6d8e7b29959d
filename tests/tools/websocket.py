#!/usr/bin/python3
"""Usage: websocket.py URL [AUTHORIZATION]

Says "hello " on a WebSocket, and prints the answer. For an http:// URL it uses $http_proxy, if set.
"""

import os
import socket
import ssl
import sys
import urllib.parse

url = urllib.parse.urlsplit(sys.argv[1])
proxy = url.scheme == "http" and os.environ.get("http_proxy")
place = urllib.parse.urlsplit(proxy) if proxy else url
peer = socket.create_connection((place.hostname, place.port or socket.getservbyname(url.scheme)))
if url.scheme == "https":
    peer = ssl.create_default_context().wrap_socket(peer, server_hostname=url.hostname)
stream = peer.makefile("rwb")
stream.write(
    f"GET {sys.argv[1] if proxy else url.path} HTTP/1.1\r\nHost: {url.netloc}\r\n"
    "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
    f"Authorization: {''.join(sys.argv[2:])}\r\n\r\n".encode()
)
stream.flush()
head = b"".join(iter(stream.readline, b"\r\n"))
assert b" 101 " in head and b"Upgrade: websocket" in head, head
stream.write(b"\x81\x86\0\0\0\0hello ")
stream.flush()
first = 0
while not first & 128:
    first, length = stream.read(2)
    sys.stdout.buffer.write(stream.read(length))
