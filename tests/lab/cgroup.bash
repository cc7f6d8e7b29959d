# What the lab's cgroup tests share. They change the whole machine, so they run nowhere else.
#
# shellcheck shell=bash disable=SC2034,SC2154

# shellcheck source=tests/helpers.bash
source "${BASH_SOURCE[0]%/*}/../helpers.bash"

TOP=/sys/fs/cgroup

# Each of these is harmless if the limit that it tests does not hold.
HOG=(dd if=/dev/zero of=/dev/null bs=96M count=1 status=none)
# shellcheck disable=SC2016
FORKS=(sh -c 'for _ in 1 2 3 4 5 6 7 8 9 10 11 12; do sleep 100 & done; echo forked-all')

lab_setup() {
    [[ ${SBX_LAB-} == 1 ]] || skip "only in the lab"
    common_setup
    cd /usr || return
    REPORT=$BATS_TEST_TMPDIR/report.json
}

# For `setpriv`, which unlike su and runuser opens no session and so stays in its cgroup.
AS_LAB=(setpriv --reuid lab --regid lab --init-groups env -u SBX_STATE_DIR -u SBX_CACHE_DIR
    HOME=/home/lab USER=lab)

as_lab() {
    "${AS_LAB[@]}" "$@"
}

# within CGROUP COMMAND...
within() {
    # shellcheck disable=SC2016
    sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$@"
}

# sandbox_cgroups [FOLDER]
sandbox_cgroups() {
    find "${1:-$TOP}" -type d -name 'sbx-*' 2>/dev/null || true
}

nothing_left() {
    [[ ! $(sandbox_cgroups "$@") ]]
}

# The processes of a killed run end by themselves, but not at once.
swept() {
    "$@" sbx-ls >/dev/null && nothing_left "$TOP"
}

# start COMMAND...: starts a runner in the background, and sets $GROUP to its cgroup and
# $RUNNER to its process.
start() {
    local log
    log=$(mktemp "$BATS_TEST_TMPDIR/log.XXXXXX")
    # shellcheck disable=SC2016
    "$@" sh -c 'echo ready; exec sleep 300' >"$log" 2>&1 3>&- &
    wait_until test -s "$log"
    same "$(<"$log")" ready
    GROUP=$(sandbox_cgroups | grep -v '\.scope$')
    RUNNER=$(awk '/^PPid/ { print $2 }' "/proc/$(sort -n "$GROUP/cgroup.procs" | head -n 1)/status")
}

# remedy_in MESSAGE: prints the command that the message suggests, and lets lab run it.
remedy_in() {
    contains "$1" ', run: ' || return
    echo 'lab ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/lab
    local command=${1#*, run: }
    printf '%s\n' "${command%; or add --best-effort*}"
}

# remove_cgroups FOLDER...: with all that is beneath them.
remove_cgroups() {
    local folder
    for folder; do
        [[ ! -d $folder ]] || wait_until find "$folder" -depth -type d -delete
    done
}
