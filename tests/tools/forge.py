#!/usr/bin/python3
"""Usage: forge.py SCRIPT >ARCHIVE

Write an archive for the current folder that no runner would. SCRIPT is Python. It calls
file(), link() and remove(), each of which adds a line to `lines` and an entry to `entries`,
and may then change those lists and `head`. displace() spoils the last entry.
"""

import hashlib
import io
import json
import os
import sys
import tarfile

head = {"version": 1, "folder": os.getcwd(), "omitted": 0}
lines = []
entries = []


def entry(name, data=b"", **fields):
    info = tarfile.TarInfo(name)
    info.size = len(data)
    for key, value in fields.items():
        setattr(info, key, value)
    return info, data


def node(data, mode):
    digest = hashlib.sha256(data).hexdigest()
    return {"type": "file", "mode": f"{mode:o}", "size": len(data), "sha256": digest}


def file(path, data=b"new\n", mode=0o644):
    lines.append({"op": "added", "path": path, "new": node(data, mode)})
    entries.append(entry(path, data, mode=mode))


def link(path, target):
    new = {"type": "link", "mode": "777", "target": target}
    lines.append({"op": "added", "path": path, "new": new})
    entries.append(entry(path, type=tarfile.SYMTYPE, linkname=target, mode=0o777))


def remove(path, data):
    folder, name = os.path.split(path)
    lines.append({"op": "deleted", "path": path, "old": node(data, 0o644)})
    entries.append(entry(os.path.join(folder, ".wh." + name), mode=0))


def displace(offset):
    """Give the entry a sparse map that puts its data at `offset`, whatever its size."""
    record = f" GNU.sparse.map={offset},{entries[-1][0].size}\n"
    entries.insert(-1, entry("pax", f"{len(record) + 2}{record}".encode(), type=tarfile.XHDTYPE))


exec(sys.argv[1])
head.setdefault("changes", len(lines))
manifest = "".join(json.dumps(line) + "\n" for line in [head, *lines]).encode()
with tarfile.open(fileobj=sys.stdout.buffer, mode="w|", format=tarfile.GNU_FORMAT) as tar:
    for info, data in [entry(".wh..wh.sbx-changes.json", manifest), *entries]:
        tar.addfile(info, io.BytesIO(data))
