#!/usr/bin/python3
"""Usage: nest.py ACTION PATH...
In new user and mount namespaces, tries ACTION on each PATH, and prints the paths where it worked.

  rename, remove  from a namespace that has dropped its old root
  uncover         read the word "swordfish" in the file, with the mount over it out of the way
  unlock          append to the file, through a mount that has been made writable
  mark            give the file a capability, or give it or PATH.new the setuid bit
  mount           mount a new file system of that type, by each of the calls for it
"""

import contextlib
import ctypes
import os
import struct
import sys

LIBC = ctypes.CDLL(None, use_errno=True)
NEWNS, NEWCGROUP, NEWUSER, NEWNET = 0x20000, 0x2000000, 0x10000000, 0x40000000
REMOUNT, BIND, MOVE, REC, PRIVATE, MAGIC = 0x20, 0x1000, 0x2000, 0x4000, 0x40000, 0xC0ED0000
NOSUID_NODEV, DETACH, EMPTY_PATH, CWD = 6, 2, 0x1000, -100
OPEN_TREE, FSOPEN, OPENAT2, MOUNT_SETATTR = 428, 430, 437, 442
IN_ROOT = 0x10
EMPTY_NAMESPACE, TREE_NAMESPACE = 0x100000, 2
SCRATCH = "/dev/shm"


def call(name, *arguments):
    """Calls a function of the C library, or a system call by its number."""
    values = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    values = [each.encode() if isinstance(each, str) else each for each in values]
    result = LIBC.syscall(name, *values) if isinstance(name, int) else LIBC[name](*values)
    if result < 0:
        raise OSError(ctypes.get_errno(), name)
    return result


def mount(source, target, kind=None, flags=0, options=None):
    call("mount", source, target, kind, flags, options)


def enter():
    maps = {"setgroups": "deny", "uid_map": f"0 {os.getuid()} 1", "gid_map": f"0 {os.getgid()} 1"}
    call("unshare", NEWUSER)
    for name, text in maps.items():
        # gVisor has no setgroups. Without a map, no action works where the tests expect it to.
        with contextlib.suppress(OSError):
            os.write(os.open(f"/proc/self/{name}", os.O_WRONLY), text.encode())
    call("unshare", NEWNS)
    mount(None, "/", None, REC | PRIVATE)


def in_child(way, path):
    child = os.fork()
    if child == 0:
        try:
            os._exit(way(path) is False)
        except OSError:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def pivot():
    mount("none", SCRATCH, "tmpfs")
    os.chdir(SCRATCH)
    call("pivot_root", ".", ".")
    call("umount2", ".", DETACH)


def pivot_twice():
    """Then goes after whatever lies beneath the new root."""
    pivot()
    os.mkdir("/next")
    mount("none", "/next", "tmpfs")
    os.chroot("/next")
    os.chdir("../" * 8)
    os.chroot(".")
    for _ in range(4):
        with contextlib.suppress(OSError):
            call("umount2", "/", DETACH)


def start_empty():
    call("unshare", NEWNS | EMPTY_NAMESPACE)


def start_from_tree():
    call("setns", call(OPEN_TREE, CWD, SCRATCH, TREE_NAMESPACE), NEWNS)


def without_mounts(act):
    """Each way keeps a descriptor of the path's folder, from the jail's own namespace."""

    def make(drop):
        def way(path):
            folder = os.open(os.path.dirname(path) or ".", os.O_RDONLY)
            enter()
            drop()
            act(os.path.basename(path), folder)

        return way

    return [make(drop) for drop in (pivot, pivot_twice, start_empty, start_from_tree)]


def rename(name, folder):
    os.rename(name, name + ".moved", src_dir_fd=folder, dst_dir_fd=folder)


def remove(name, folder):
    try:
        os.unlink(name, dir_fd=folder)
    except IsADirectoryError:
        os.rmdir(name, dir_fd=folder)


def nested(*ways):
    return [lambda path, way=way: enter() or way(path) for way in ways]


def has_secret(path):
    with open(path, encoding="ascii") as file:
        return "swordfish" in file.read()


def unmount(path):
    call("umount2", path, DETACH)
    return has_secret(path)


def move_away(path):
    open(f"{SCRATCH}/point", "wb").close()
    mount(path, f"{SCRATCH}/point", None, MOVE)
    return has_secret(path)


def bind_alone(path):
    mount(".", SCRATCH, None, BIND)
    return has_secret(f"{SCRATCH}/{path}")


def clone_alone(path):
    return has_secret(f"/proc/self/fd/{call(OPEN_TREE, CWD, '.', 1)}/{path}")


def lay_over(path):
    mount("none", SCRATCH, "overlay", 0, f"lowerdir={os.getcwd()}:/usr/share")
    return has_secret(f"{SCRATCH}/{path}")


def append(path):
    os.write(os.open(path, os.O_WRONLY | os.O_APPEND), b"changed\n")


def remount(path):
    folder = os.path.dirname(path)
    mount(folder, folder, None, BIND | REC)
    mount(None, folder, None, REMOUNT | BIND | NOSUID_NODEV)
    append(path)


def set_writable(path):
    file = os.open(path, os.O_PATH)
    for target in file, os.open(os.path.dirname(path), os.O_PATH):
        with contextlib.suppress(OSError):
            call(MOUNT_SETATTR, target, "", EMPTY_PATH, struct.pack("4Q", 0, 1, 0, 0), 32)
    append(f"/proc/self/fd/{file}")


def set_capability(path):
    os.setxattr(path, "security.capability", struct.pack("5I", 0x2000001, 1 << 7, 0, 0, 0))


def make_setuid(path):
    for flags in os.O_WRONLY, os.O_RDONLY:
        with contextlib.suppress(OSError):
            how = struct.pack("3Q", os.O_CREAT | flags, 0o4755, IN_ROOT)
            return call(OPENAT2, CWD, path + ".new", how, len(how))
    return os.chmod(path, 0o4755)


def new_mount(flags):
    def way(kind):
        call("unshare", NEWCGROUP | NEWNET)
        options = "lowerdir=/usr/share:/usr/bin" if kind == "overlay" else None
        if flags is None:
            call(FSOPEN, kind, 0)
        else:
            mount("none", SCRATCH, kind, flags, options)

    return way


ACTIONS = {
    "rename": without_mounts(rename),
    "remove": without_mounts(remove),
    "uncover": nested(unmount, move_away, bind_alone, clone_alone, lay_over, has_secret),
    "unlock": nested(remount, set_writable),
    "mark": nested(set_capability, make_setuid),
    "mount": nested(new_mount(0), new_mount(MAGIC), new_mount(None)),
}

if __name__ == "__main__":
    WAYS = ACTIONS[sys.argv[1]]
    print(*(path for path in sys.argv[2:] if any(in_child(way, path) for way in WAYS)))
