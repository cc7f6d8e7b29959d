"""Usage: properties.py policy|changes FIRST-SEED ROUNDS

Checks a property of the tools on PATH, in the current folder, once for each seed.
"""

import json
import os
import random
import stat
import subprocess
import sys
from pathlib import Path


def run(*words, **options):
    done = subprocess.run(words, capture_output=True, timeout=120, check=False, **options)
    assert done.returncode == 0, (words, done.stderr)
    return done.stdout


# Policies


def some_text(dice):
    parts = ["a", "b", " ", ":", "\\", "=", '"', "~", ".", "é", "\n", "\x1b", "😀", "-", "$"]
    return "".join(dice.choices(parts, k=dice.randint(1, 4)))


def some_path(dice):
    names = dice.choices(["a", "b", ".", "..", "x" + some_text(dice)], k=dice.randint(1, 2))
    return dice.choice(["/", "./", ""]) + "/".join(names) + dice.choice(["", "", "/"])


def some_grant(dice):
    paths = [some_path(dice) for _ in range(dice.randint(1, 2))]
    return ":".join(path.replace("\\", "\\\\").replace(":", "\\:") for path in paths)


def some_amount(dice, units):
    number = str(dice.randrange(10 ** dice.randint(1, 6)))
    return number + dice.choice(["", f".{dice.randrange(1000):03}"]) + dice.choice(units)


SIZES, TIMES = ["", "k", "KB", "M", "GiB", "tb"], ["", "ms", "s", "m", "h", "d"]

ARGUMENTS = {
    "ro rw cow": some_grant,
    "hide tmpfs": lambda dice: some_grant(dice).replace("\\:", "").split(":")[0] + "x",
    "chdir report seccomp rootfs": some_path,
    "env label": lambda dice: dice.choice("AB") + "=" + some_text(dice),
    "apparmor selinux": some_text,
    "memory disk io-bps max-output": lambda dice: some_amount(dice, SIZES),
    "timeout kill-after cpu-time idle-timeout": lambda dice: some_amount(dice, TIMES),
    "cpus": lambda dice: some_amount(dice, [""]),
    "pids": lambda dice: str(dice.randrange(2 ** dice.randint(1, 63))),
    "net": lambda dice: dice.choice(["host", "nat"]),
    "allow-host": lambda dice: dice.choice(["A.test.", "*.b.test:8", "[2001:DB8:0::1]"]),
    "publish": lambda dice: dice.choice(["", "[::1]:"]) + f"{dice.randint(1, 3)}:80",
    "no-cwd no-toolchains show-secrets allow-autorun root best-effort verbose explain": None,
}
OPTIONS = [(name, make) for names, make in ARGUMENTS.items() for name in names.split()]


def policy(dice):
    chosen = dice.choices(OPTIONS + OPTIONS[:5], k=dice.randint(1, 12))
    words = [f"--{name}={make(dice)}" if make else f"--{name}" for name, make in chosen]
    printed = run("sbx-run", *words, "--print-policy")
    members = list(json.loads(printed).items())

    # Only a later grant can take an option's place.
    lost = {name for name, _ in chosen} - dict(members).keys() - {"ro", "rw", "cow", "tmpfs"}
    assert not lost, (words, printed)

    # Neither the order of its keys nor the folder that it lies in matters.
    dice.shuffle(members)
    Path("elsewhere").mkdir()
    Path("elsewhere/policy").write_text(json.dumps(dict(members)), encoding="ascii")
    again = run("sbx-run", "--policy", "elsewhere/policy", "--print-policy")
    assert again == printed, (words, printed, again)


# Changes

NAMES = [b"a", b"b", b"a.b", b".wh.a", b"%41", b"\xff\n", b"n" * 120]


def walk(folder=b"."):
    for name in sorted(os.listdir(folder)):
        path = folder + b"/" + name
        yield path
        if stat.S_ISDIR(os.lstat(path).st_mode):
            yield from walk(path)


def describe_tree():
    """All that sbx-changes(5) promises to keep."""
    lines = []
    for path in walk():
        mode, content = os.lstat(path).st_mode, None
        if stat.S_ISLNK(mode):
            content = os.readlink(path)
        elif stat.S_ISREG(mode):
            content = Path(os.fsdecode(path)).read_bytes()
        lines.append(repr((path, stat.filemode(mode), content)))
    return lines


def remove(path):
    if stat.S_ISDIR(os.lstat(path).st_mode):
        for name in os.listdir(path):
            remove(path + b"/" + name)
        os.rmdir(path)
    else:
        os.unlink(path)


def change_once(dice, acts):
    paths = list(walk())
    folders = [b"."] + [path for path in paths if stat.S_ISDIR(os.lstat(path).st_mode)]
    new = dice.choice(folders) + b"/" + dice.choice(NAMES)
    old = dice.choice(paths or [new])
    act = dice.choice(acts)

    if act in ("write", "append"):
        flags = os.O_CREAT | os.O_TRUNC if act == "write" else os.O_APPEND
        file = os.open(new if act == "write" else old, os.O_WRONLY | os.O_NOFOLLOW | flags, 0o644)
        os.write(file, dice.randbytes(dice.choice([0, 1, 1, 600])))
        os.close(file)
    elif act == "mkdir":
        os.mkdir(new)
    elif act == "symlink":
        os.symlink(dice.choice(NAMES + [b"..", b"/none"]), new)
    elif act == "link":
        os.link(old, new, follow_symlinks=False)
    elif act == "rename":
        os.rename(old, new)
    elif act == "chmod" and not os.path.islink(old):
        os.chmod(old, dice.choice([0o755, 0o700, 0o555] if old in folders else [0o755, 0o400]))
    elif act in ("remove", "renew"):
        remove(old)
        if act == "renew":
            os.mkdir(old)


def change_tree(dice, acts):
    for _ in range(25):
        try:
            change_once(dice, acts)
        except OSError:
            pass  # such as a name that is taken


MAKING = ["write", "write", "mkdir", "mkdir", "symlink", "chmod"]
CHANGING = MAKING + ["append", "link", "rename", "rename", "remove", "renew"]


def changes(dice):
    os.mkdir("tree")
    os.chdir("tree")
    change_tree(dice, MAKING)
    before = describe_tree()
    inside = [sys.executable, "-IS", __file__, "inside", str(dice.random())]
    seen = run("sbx-run", "--ro", __file__, "--cow", ".", "--changes", "../out.tar", *inside)
    assert describe_tree() == before != json.loads(seen)

    # The second time finds it all done.
    for _ in range(2):
        run("sbx-diff", "--apply", "../out.tar")
        assert describe_tree() == json.loads(seen), set(describe_tree()) ^ set(json.loads(seen))


def main(name, first, rounds=None):
    if name == "inside":
        change_tree(random.Random(first), CHANGING)
        print(json.dumps(describe_tree()))
        return
    top = Path.cwd()
    for seed in range(int(first), int(first) + int(rounds)):
        (top / str(seed)).mkdir()
        os.chdir(top / str(seed))
        try:
            {"policy": policy, "changes": changes}[name](random.Random(seed))
        except AssertionError as failure:
            sys.exit(f"with seed {seed}: {failure!r}")
    print(f"it holds for {rounds} seeds")


main(*sys.argv[1:])
