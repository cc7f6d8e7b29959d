#!/usr/bin/env python3
"""Run every tool with a full state folder, a full cache, few descriptors and closed streams. It
must do its work, or fail with its usual status and say why; and leave nothing. --share N takes N
cases of each kind, and 0 all of them."""

import collections
import contextlib
import itertools
import json
import os
import random
import re
import resource
import shutil
import tarfile

from rig import RUNNERS, SCRIPT, Fault, checked, is_installed, libc, main, require, wait_until

CLONE_NEWNS, CLONE_NEWUSER, MS_REC_PRIVATE, MNT_DETACH = 0x20000, 0x10000000, 0x44000, 2
NAME = "host"
PING = '{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n'

# `proof` is in the output of a success. `before` prepares, and `after` checks a success.
Job = collections.namedtuple(
    "Job", "title command proof failure before after", defaults=("", 1, None, None)
)


def runner_jobs(rig, tier):
    program = {"wasm": ["ready.wat"], "js": ["ready.js"]}.get(tier, ["echo", "ready"])
    command = [*RUNNERS[tier], "--report", rig.report, "--name", "job"]

    def check_report():
        require(rig.take_report()["verdict"] == "exited", "the report tells another story")

    def check_log():
        result = rig.run("sbx-logs", "--wait", "job")
        require(result.status in (0, 125), f"it ended with {result.status}: {result.errors}")

    def check_changes():
        check_report()
        require("new" in rig.must("sbx-diff", "../changes.tar"), "the changes are lost")

    yield Job(tier, [*command, *program], "ready", 125, after=check_report)
    yield Job(f"{tier} -d", [*command, "-d", *program], "", 125, after=check_log)
    if tier == "process":
        options = ["--cow", ".", "--changes", "../changes.tar", "--allow-host", "allowed.invalid"]
        options += rig.can_limit("-m", "256M")
        options += ["sh", "-c", "touch new && { echo ready || true; }"]
        yield Job("process --cow", [*command, *options], "ready", 125, after=check_changes)
        options = ["--image", "../root.tar", "--no-cwd"]
        yield Job("process --image", [*command, *options, "/busybox", *program], "ready", 125)


def tool_jobs(rig):
    def start_host():
        rig.must("sbx-run", "-d", "--name", NAME, "sh", "-c", "echo ready; exec sleep 60")
        wait_until(lambda: rig.must("sbx-logs", NAME), "it does not start")

    def check_gone():
        require(NAME not in rig.must("sbx-ls"), "the sandbox is still there")

    def check_copy():
        require((rig.top / "copy").read_text() == SCRIPT, "the copy differs")
        (rig.top / "copy").unlink()

    def check_image():
        rig.must("sbx-run", "--image", "stored", "--no-cwd", "/busybox", "true")

    def make_changes():
        rig.must("sbx-run", "--cow", ".", "--changes", "../changes.tar", "touch", "new")

    def import_image():
        rig.must(*importing)

    def make_bundle():
        config = {
            "ociVersion": "1.0.2",
            "root": {"path": "root"},
            "process": {
                "args": ["/busybox", "echo", "ready"],
                "cwd": "/",
                "user": {"uid": 0, "gid": 0},
            },
            "linux": {
                "namespaces": [{"type": kind} for kind in ("user", "mount", "pid", "network")],
                "uidMappings": [{"containerID": 0, "hostID": os.getuid(), "size": 1}],
                "gidMappings": [{"containerID": 0, "hostID": os.getgid(), "size": 1}],
            },
        }
        (rig.top / "config.json").write_text(json.dumps(config))

    inside = f"{NAME}:{rig.work}/ready.js"
    importing = ["sbx-image", "import", "../root.tar", "stored"]
    container = ["sbx-oci", "--root", rig.top / "containers", "run", "-b", rig.top, rig.top.name]
    yield Job("sbx-ls", ["sbx-ls"], NAME, before=start_host)
    yield Job("sbx-kill", ["sbx-kill", NAME], before=start_host, after=check_gone)
    yield Job("sbx-logs", ["sbx-logs", NAME], "ready", 125, start_host)
    yield Job("sbx-exec", ["sbx-exec", NAME, "echo", "ready"], "ready", 125, start_host)
    yield Job("sbx-cp", ["sbx-cp", inside, "../copy"], before=start_host, after=check_copy)
    yield Job("sbx-diff", ["sbx-diff", "../changes.tar"], "new", before=make_changes)
    yield Job("sbx-image import", importing, after=check_image)
    yield Job("sbx-image ls", ["sbx-image", "ls"], "stored", before=import_image)
    yield Job("sbx-check", ["sbx-check", "--audit", "--no-cwd"], "", 2)
    yield Job("sbx-oci", container, "ready", 125, make_bundle)
    yield Job("sbx-mcp", ["sbx-mcp"], '"result"')
    yield Job("sbx-api", ["sbx-api", "--help"], "--socket")


def attempt(rig, job, closed=(), files=None):
    """Returns whether it did its work."""

    def deprive():
        for fd in closed:
            os.close(fd)
        if files:
            resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))

    rig.take_report()
    with open(rig.top / "input") as ping:
        result = rig.run(*job.command, stdin=ping, preexec_fn=deprive)
    # The program's own echo fails without its output.
    if result.status == 1 and 1 in closed and (job.failure == 125 or job.title == "sbx-oci"):
        return False
    require(result.status in (0, job.failure), f"status {result.status}: {result.errors}")
    if result.status:
        require(2 in closed or re.search("(?m)^sbx-", result.errors), "it failed without a word")
    else:
        require(closed or job.proof in result.output, f"it printed only {result.output!r}")
    return result.status == 0


@contextlib.contextmanager
def trying(rig, job, kind, detail):
    with rig.case(f"{job.title}, {kind}, {detail}"):
        if job.before:
            job.before()
        yield
        rig.run("sbx-kill", "--all")


def settle(rig, job, kind, worked):
    if worked and job.after:
        job.after()
    rig.tally[f"{kind}: {'worked' if worked else 'failed cleanly'}"] += 1


def with_few_descriptors(rig, job, files):
    with trying(rig, job, "few descriptors", files):
        worked = attempt(rig, job, files=files)
        settle(rig, job, "few descriptors", worked)
        return worked


def with_closed_streams(rig, job, closed):
    with trying(rig, job, "closed streams", closed):
        settle(rig, job, "closed streams", attempt(rig, job, closed=closed))


def fill(folder, blocks, inodes):
    """Leaves that many of either free. The file system is small, which bounds this."""
    free = os.statvfs(folder)
    (folder / "filler").mkdir()
    (folder / "filler/blocks").write_bytes(bytes(max(free.f_bavail - blocks, 0) * free.f_bsize))
    for number in range(free.f_favail - 2 - inodes):
        (folder / f"filler/{number}").touch()


def with_full_folder(rig, job, name, blocks, inodes):
    folder = getattr(rig, name)
    checked(libc.mount(b"none", bytes(folder), b"tmpfs", 0, b"size=8m,nr_inodes=64,mode=700"))
    rig.watch_state()
    with trying(rig, job, f"full {name}", f"{blocks} blocks and {inodes} inodes free"):
        fill(folder, blocks, inodes)
        try:
            worked = attempt(rig, job)
        finally:
            shutil.rmtree(folder / "filler")
        settle(rig, job, f"full {name}", worked)
    checked(libc.umount2(bytes(folder), MNT_DETACH))
    rig.watch_state()


def enter_mount_namespace():
    """An ordinary user keeps the same ids, so what it executes has no capabilities."""
    uid, gid = os.getuid(), os.getgid()
    checked(libc.unshare(CLONE_NEWNS | (CLONE_NEWUSER if uid else 0)))
    maps = {"setgroups": "deny", "uid_map": f"{uid} {uid} 1", "gid_map": f"{gid} {gid} 1"}
    for name, text in maps.items() if uid else ():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    checked(libc.mount(None, b"/", None, MS_REC_PRIVATE, None))


def furnish(rig):
    (rig.top / "input").write_text(PING)
    (rig.top / "root").mkdir()
    shutil.copy(shutil.which("busybox"), rig.top / "root")
    with tarfile.open(rig.top / "root.tar", "w") as archive:
        archive.add(rig.top / "root", ".")


def climb(rig, job):
    """Each limit from the least that lets a program be loaded, until two in a row are enough.
    Only gVisor needs hundreds, and is slow to say so."""
    successes = 0
    for files in *range(4, 96), *range(96, 1025, 32):
        successes = successes + 1 if with_few_descriptors(rig, job, files) else 0
        if successes == 2:
            return
    with rig.case(job.title):
        raise Fault("no limit on descriptors is enough")


def test(rig, options):
    enter_mount_namespace()
    rig.watch_state()
    furnish(rig)
    chance = random.Random(options.seed)
    tiers = filter(is_installed, RUNNERS)
    jobs = [*(job for tier in tiers for job in runner_jobs(rig, tier)), *tool_jobs(rig)]
    jobs = [job for job in jobs if re.search(options.jobs, job.title)]
    streams = [some for count in (1, 2, 3) for some in itertools.combinations(range(3), count)]
    room = [(0, 0), (0, 64), (1, 64), (2, 64), *((2048, inodes) for inodes in range(1, 8))]

    def take(cases):
        cases = list(cases)
        return chance.sample(cases, min(options.share, len(cases))) or cases

    for job in take(jobs):
        with trying(rig, job, "plenty", "of all"):
            require(attempt(rig, job), "it fails even so")
    for job, closed in take(itertools.product(jobs, streams)):
        with_closed_streams(rig, job, closed)
    for job, free in take(itertools.product(jobs, room)):
        with_full_folder(rig, job, "state", *free)
    # A VM with no template takes seconds to boot.
    slow = [(job, free) for job in jobs for free in room[2:] if job.title.startswith("vm")]
    for job, free in take(case for case in itertools.product(jobs, room) if case not in slow):
        with_full_folder(rig, job, "cache", *free)
    for job in jobs if not options.share else ():
        climb(rig, job)
    for job, files in take(itertools.product(jobs, range(4, 100))) if options.share else ():
        with_few_descriptors(rig, job, files)


if __name__ == "__main__":
    main(test, share=0, jobs="")
