#!/usr/bin/python3
"""Usage: terminal.py COMMAND [ARG]... <STEPS

Run COMMAND as the leader of a new 24x80 terminal, and play the user. One step a line:

    expect TEXT       wait for TEXT, after what the last step matched
    send TEXT         type TEXT, which may hold escapes such as \\n and \\x03
    resize ROWS COLS
    kill SIGNAL       signal COMMAND
    hangup            close the terminal

Then wait for COMMAND, and print the screen's text without carriage returns, a line
"[exit N]" or "[signal NAME]" and, unless the terminal was closed, "[modes kept]" or
"[modes changed]". The status is 0 unless a wait ran out.
"""

import codecs
import fcntl
import os
import resource
import select
import signal
import struct
import subprocess
import sys
import termios
import time

PATIENCE = 20 * int(os.environ.get("SBX_TIME_SCALE", "1"))
END_MARK = b"<end of output>"


def unescape(text):
    return codecs.decode(text, "unicode_escape").encode("latin-1")


def take_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP):
        signal.signal(number, signal.SIG_DFL)


class Terminal:
    def __init__(self, command):
        self.master, self.slave = os.openpty()
        self.screen = b""
        self.matched = 0
        self.resize("24 80")
        self.modes = termios.tcgetattr(self.slave)
        self.child = subprocess.Popen(
            command,
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            env={**os.environ, "TERM": "dumb"},
            start_new_session=True,
            preexec_fn=take_terminal,
        )
        self.ended = os.pidfd_open(self.child.pid)

    def read(self, deadline, awaited, *others):
        """Take in output. Return whether one of the descriptors `others` is ready."""
        watched = [fd for fd in (self.master, *others) if fd is not None]
        ready, _, _ = select.select(watched, [], [], max(deadline - time.monotonic(), 0))
        if not ready or time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {awaited}")
        if self.master in ready:
            self.screen += os.read(self.master, 65536).replace(b"\r", b"")
        return any(fd in ready for fd in others)

    def expect(self, text):
        wanted = unescape(text)
        deadline = time.monotonic() + PATIENCE
        while (found := self.screen.find(wanted, self.matched)) < 0:
            self.read(deadline, repr(text))
        self.matched = found + len(wanted)

    def send(self, text):
        os.write(self.master, unescape(text))

    def resize(self, size):
        rows, columns = map(int, size.split())
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def kill(self, name):
        self.child.send_signal(signal.Signals["SIG" + name])

    def hangup(self, _):
        os.close(self.master)
        self.master = None

    def finish(self):
        """Wait for the command and its output. Return the lines that describe its end."""
        deadline = time.monotonic() + PATIENCE
        while not self.read(deadline, "the command to end", self.ended):
            pass
        status = self.child.wait()
        lines = [f"[exit {status}]" if status >= 0 else f"[signal {signal.Signals(-status).name}]"]
        if self.master is not None:
            # Output reaches the master late, but in order.
            os.write(self.slave, END_MARK)
            self.expect(END_MARK.decode())
            self.screen = self.screen.replace(END_MARK, b"")
            kept = termios.tcgetattr(self.slave) == self.modes
            lines.append("[modes kept]" if kept else "[modes changed]")
        return lines


def main():
    steps = [line.strip().partition(" ") for line in sys.stdin if line.strip()]
    terminal = Terminal(sys.argv[1:])
    ending = []
    try:
        for name, _, argument in steps:
            getattr(terminal, name)(argument)
        ending = terminal.finish()
    except TimeoutError as error:
        sys.exit(f"terminal.py: {error}")
    finally:
        terminal.child.kill()
        print(*terminal.screen.decode(errors="replace").splitlines(), *ending, sep="\n")


main()
