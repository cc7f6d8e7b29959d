#!/usr/bin/python3
"""Usage: greet.py serve|fetch ADDRESS

serve  listen, print the address, and say "hello" to every client until killed
fetch  connect and print what the server says, or the error's name with status 1

ADDRESS is a port on the loopback (0 for any), @NAME for an abstract socket, or a path.
"""

import errno
import socket
import sys


def parse(address):
    if address.isdigit():
        return socket.socket(), ("127.0.0.1", int(address))
    if address.startswith("@"):
        address = "\0" + address[1:]
    return socket.socket(socket.AF_UNIX), address


def serve(address):
    listener, place = parse(address)
    listener.bind(place)
    listener.listen()
    print(listener.getsockname()[1] if address.isdigit() else address, flush=True)
    while True:
        with listener.accept()[0] as client:
            client.sendall(b"hello")


def fetch(address):
    client, place = parse(address)
    try:
        client.connect(place)
    except OSError as error:
        print(errno.errorcode[error.errno])
        sys.exit(1)
    print(client.makefile().read())


{"serve": serve, "fetch": fetch}[sys.argv[1]](sys.argv[2])
