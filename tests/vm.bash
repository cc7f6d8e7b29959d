# What the tests of sbx-vm share, on top of the conformance suite's helpers.
# shellcheck shell=bash disable=SC2154

SBX_RUNNER='sbx-vm --accel tcg'
# shellcheck source=tests/conformance/runner.bash
source "${BASH_SOURCE[0]%/*}/conformance/runner.bash"

# The pid of the monitor of the sandbox that `start` started.
monitor() {
    pgrep -P "$(pgrep -d, -P "$RUNNER_PID")" qemu
}

file_server() {
    pgrep -P "$(pgrep -d, -P "$RUNNER_PID")" file-server
}

# with_init SOURCE: makes $OUTSIDE/sbx-vm, whose guest runs that C program as its init.
with_init() {
    need cc
    mkdir -p "$OUTSIDE/guest"
    env -C "$SBX_BUILD" cp --parents -t "$OUTSIDE" sbx-vm files/file-server
    ln -sf "$SBX_BUILD"/guest/kernel* "$OUTSIDE/guest"
    cc -static -x c -o "$OUTSIDE/init" - <<<"$1"
    "$SBX_SOURCE/build-aux/pack-init" "$OUTSIDE/init" >"$OUTSIDE/guest/initramfs"
}
