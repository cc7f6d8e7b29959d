#!/usr/bin/python3
"""Add an image to an OCI layout, with layers that no ordinary tool would write.

A LAYER is the path of a tar file, or entries with ';' between them, each as shell words:

    TYPE PATH [ARGUMENT] [FIELD=VALUE]...

TYPE is f (file; the argument is its text), z (that many zero bytes), d (folder), l (link),
h (hard link), c (device) or p (FIFO). FIELD is mode (octal), uid, gid, mtime or x:ATTRIBUTE.
"""

import argparse
import gzip
import hashlib
import io
import json
import os
import shlex
import subprocess
import tarfile

OCI = "application/vnd.oci.image."
TYPES = {
    "f": tarfile.REGTYPE,
    "z": tarfile.REGTYPE,
    "d": tarfile.DIRTYPE,
    "l": tarfile.SYMTYPE,
    "h": tarfile.LNKTYPE,
    "c": tarfile.CHRTYPE,
    "p": tarfile.FIFOTYPE,
}


def add_entry(archive, words):
    kind, entry, body = words[0], tarfile.TarInfo(words[1]), b""
    rest = words[2:]
    entry.type, entry.mode, entry.mtime = TYPES[kind], 0o755 if kind == "d" else 0o644, 10**9
    if kind in "fz":
        body = os.fsencode(rest.pop(0)) if kind == "f" else bytes(int(rest.pop(0)))
    if kind in "lh":
        entry.linkname = rest.pop(0)
    for name, value in (word.split("=", 1) for word in rest):
        if name.startswith("x:"):
            entry.pax_headers["SCHILY.xattr." + name[2:]] = value
        else:
            setattr(entry, name, int(value, 8 if name == "mode" else 10))
    entry.size = len(body)
    archive.addfile(entry, io.BytesIO(body))


def make_layer(text):
    if os.path.isfile(text):
        with open(text, "rb") as file:
            return file.read()
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for line in filter(str.strip, text.split(";")):
            add_entry(archive, shlex.split(line))
    return out.getvalue()


def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def add_blob(layout, data, media_type):
    if not isinstance(data, bytes):
        data = json.dumps(data).encode()
    with open(f"{layout}/blobs/sha256/{digest(data)[7:]}", "wb") as file:
        file.write(data)
    return {"mediaType": media_type, "digest": digest(data), "size": len(data)}


def add_layer(arguments, data):
    if arguments.layer_type:
        return add_blob(arguments.layout, data, arguments.layer_type)
    if arguments.compress == "gzip":
        data = gzip.compress(data, 1, mtime=0)
    if arguments.compress == "zstd":
        data = subprocess.run(["zstd"], input=data, stdout=subprocess.PIPE, check=True).stdout
    suffix = "" if arguments.compress == "none" else "+" + arguments.compress
    return add_blob(arguments.layout, data, OCI + "layer.v1.tar" + suffix)


def add_manifest(arguments, platform):
    layers = [make_layer(text.replace("@PLATFORM@", platform)) for text in arguments.layers]
    where = dict(zip(("os", "architecture", "variant"), platform.split("/")))
    config = {
        **where,
        "config": json.loads(arguments.config),
        "rootfs": {"type": "layers", "diff_ids": [digest(layer) for layer in layers]},
        **json.loads(arguments.top),
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": OCI + "manifest.v1+json",
        "config": add_blob(arguments.layout, config, OCI + "config.v1+json"),
        "layers": [add_layer(arguments, layer) for layer in layers],
    }
    return add_blob(arguments.layout, manifest, manifest["mediaType"]), where


def main():
    host = "linux/" + {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine]
    parser = argparse.ArgumentParser()
    parser.add_argument("--config", default="{}", help="the member 'config' of the configuration")
    parser.add_argument("--top", default="{}", help="members that replace its others")
    parser.add_argument("--platforms", default="host", help="several, with commas, make an index")
    parser.add_argument("--compress", default="gzip", choices=["gzip", "zstd", "none"])
    parser.add_argument("--layer-type", help="store each layer as it is, under this media type")
    parser.add_argument("layout")
    parser.add_argument("tag")
    parser.add_argument("layers", nargs="*")
    arguments = parser.parse_intermixed_args()

    os.makedirs(arguments.layout + "/blobs/sha256", exist_ok=True)
    made = [add_manifest(arguments, p) for p in arguments.platforms.replace("host", host).split(",")]
    top = made[0][0]
    if len(made) > 1:
        entries = [{**entry, "platform": where} for entry, where in made]
        index = {"schemaVersion": 2, "mediaType": OCI + "index.v1+json", "manifests": entries}
        top = add_blob(arguments.layout, index, index["mediaType"])
    notes = {"org.opencontainers.image.ref.name": arguments.tag}
    path, entries = arguments.layout + "/index.json", []
    if os.path.exists(path):
        with open(path, encoding="utf-8") as file:
            entries = [e for e in json.load(file)["manifests"] if e["annotations"] != notes]
    with open(path, "w", encoding="utf-8") as file:
        json.dump({"schemaVersion": 2, "manifests": entries + [{**top, "annotations": notes}]}, file)
    with open(arguments.layout + "/oci-layout", "w", encoding="utf-8") as file:
        file.write('{"imageLayoutVersion": "1.0.0"}')
    print(top["digest"])


main()
