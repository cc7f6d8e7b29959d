# What the tests of real projects share. tests/real/run has entered the test home.
# shellcheck shell=bash disable=SC2034 # the tests use the variables

load ../helpers

# Where the example policies let an agent keep its state.
readonly agents=~/.local/share/agents

setup() {
    common_setup
    rm -rf "$agents"
    mkdir -p ~/code "$agents"
    read -ra runner <<<"$SBX_RUNNER"
    row=${BATS_TEST_DESCRIPTION%%:*}
}

teardown() {
    common_teardown
}

# check_out NAME: enters a fresh copy of that project, always at the same path.
check_out() {
    cd / || return
    rm -rf ~/code/*
    cp -a "$REAL_SOURCES/$1" ~/code
    cd ~/code/"$1" || return
}

# Lists all of the home folder but what is granted. No write leaves a file's ctime as it was.
list_home() {
    find ~ -path ~/code -prune -o -path "$agents" -prune -o -printf '%p %y %m %s %C@\n' | sort
}

# home_is_unchanged_by COMMAND...
home_is_unchanged_by() {
    list_home >"$BATS_TEST_TMPDIR/home"
    "$@"
    list_home | diff "$BATS_TEST_TMPDIR/home" - || fail "the run changed the host's home folder"
}

# bare COMMAND...: with all of the host's files and no filter. So that it compares with a sandbox,
# it has an empty temporary folder and no network but a loopback, and sees itself as nobody, since
# PostgreSQL and Chromium refuse root.
bare() {
    TMPDIR=$(mktemp -d -p "$BATS_TEST_TMPDIR") \
        unshare --map-root-user --net sh -ec 'ip link set lo up; exec "$@"' sh \
        unshare --map-user nobody --map-group "$(id -g nobody)" "$@"
}

# logged NAME COMMAND...: keeps the output in a file of that name, and shows its end on failure.
logged() {
    local log=$BATS_TEST_TMPDIR/$1 status=0
    "${@:2}" >"$log" 2>&1 || status=$?
    ((status == 0)) || fail "$1: status $status from: ${*:2}"$'\n'"$(tail -n 40 "$log")"
}
