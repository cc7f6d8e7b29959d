#!/usr/bin/python3
"""Usage: streams.py KIND COMMAND [ARG]...

Run COMMAND with streams that a shell cannot make, print its output, and exit as it did.

    socket        one socket is stdin and stdout; our own input is sent through it
    late-input    stdin is a non-blocking pipe, fed our input after a first line of output
    full-output   stdout is a non-blocking pipe, left unread until it is full
    watch-flags   stdin and stdout are blocking pipes; otherwise like late-input

It is an error if the command changes the flags of a stream that it shares with us.
"""

import fcntl
import os
import select
import socket
import subprocess
import sys
import time


def check_flags(flags):
    for descriptor, before in flags.items():
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) != before:
            sys.exit("streams.py: the flags of a shared stream have changed")


def flags_of(*descriptors):
    return {descriptor: fcntl.fcntl(descriptor, fcntl.F_GETFL) for descriptor in descriptors}


def over_socket(command):
    ours, theirs = socket.socketpair()
    child = subprocess.Popen(command, stdin=theirs, stdout=theirs)
    theirs.close()
    ours.sendall(sys.stdin.buffer.read())
    ours.shutdown(socket.SHUT_WR)
    return child, ours.makefile("rb").read()


def late_input(command, blocking=False):
    their_input, our_output = os.pipe()
    our_input, their_output = os.pipe()
    os.set_blocking(their_input, blocking)
    flags = flags_of(their_input, their_output)
    child = subprocess.Popen(command, stdin=their_input, stdout=their_output)
    with open(our_input, "rb") as reader:
        first = reader.readline()
        check_flags(flags)
        os.write(our_output, sys.stdin.buffer.read())
        os.close(our_output)
        child.wait()
        check_flags(flags)
        os.close(their_output)
        return child, first + reader.read()


def full_output(command):
    our_input, their_output = os.pipe()
    os.set_blocking(their_output, False)
    flags = flags_of(their_output)
    child = subprocess.Popen(command, stdout=their_output)
    # No event says that a pipe has become full.
    while select.select([], [their_output], [], 0)[1] and child.poll() is None:
        time.sleep(0.02)
    check_flags(flags)
    os.close(their_output)
    with open(our_input, "rb") as reader:
        return child, reader.read()


KINDS = {
    "socket": over_socket,
    "late-input": late_input,
    "full-output": full_output,
    "watch-flags": lambda command: late_input(command, blocking=True),
}


def main():
    child, output = KINDS[sys.argv[1]](sys.argv[2:])
    sys.stdout.buffer.write(output)
    sys.exit(child.wait())


main()
