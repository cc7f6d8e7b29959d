#!/usr/bin/python3
"""Usage: consume.py RESOURCE AMOUNT

Use a bounded amount of a resource, and print how much was had.

    cpu SECONDS       compute for that much CPU time
    memory MEBIBYTES  touch that much memory
    processes COUNT   hold that many children at once, or as many as can be had
    threads COUNT     the same with threads
"""

import os
import sys
import threading
import time


def cpu_by_rounds(seconds):
    """gVisor's CPU clocks also run while the host has it wait. No round takes less than the best."""
    rounds, best = 0, seconds
    while rounds < 20 or rounds * best < seconds:
        start = time.perf_counter()
        sum(range(10000))
        rounds, best = rounds + 1, min(best, time.perf_counter() - start)
    return seconds


def cpu(seconds):
    if "gvisor" in os.uname().release:
        return cpu_by_rounds(seconds)
    end = time.process_time() + seconds
    while time.process_time() < end:
        sum(range(10000))
    return seconds


def memory(mebibytes):
    return len([b"x" * (1 << 20) for _ in range(int(mebibytes))])


def processes(count):
    reader, writer = os.pipe()
    for made in range(int(count)):
        try:
            if os.fork() == 0:
                os.close(writer)
                os.read(reader, 1)
                os._exit(0)
        except BlockingIOError:
            return made
    return count


def threads(count):
    for made in range(int(count)):
        try:
            threading.Thread(target=threading.Event().wait, daemon=True).start()
        except RuntimeError:
            return made
    return count


RESOURCES = {"cpu": cpu, "memory": memory, "processes": processes, "threads": threads}
print(f"{RESOURCES[sys.argv[1]](float(sys.argv[2])):g}")
