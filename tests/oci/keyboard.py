#!/usr/bin/python3
"""Usage: keyboard.py LINE COMMAND...
Run a shell on a terminal, type LINE at its prompt, print what it shows, and exit as it does."""

import os
import pty
import signal
import sys

signal.alarm(90 * int(os.environ.get("SBX_TIME_SCALE", "1")))
child, master = pty.fork()
if child == 0:
    os.execvp(sys.argv[2], sys.argv[2:])
shown, typed = b"", False
try:
    while piece := os.read(master, 4096):
        shown += piece
        if not typed and b"# " in shown:
            typed = os.write(master, sys.argv[1].encode() + b"\r")
except OSError:
    pass
sys.stdout.buffer.write(shown)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
