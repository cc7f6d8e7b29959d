# For sandboxes that stay.
# shellcheck shell=bash disable=SC2034,SC2154

# shellcheck source=tests/conformance/runner.bash
source "${BASH_SOURCE[0]%/*}/runner.bash"

teardown() {
    sbx-kill --all --kill-after 0 2>/dev/null || true
    common_teardown
}

# stay ARG...: starts the sandbox "job". It ends by itself if the test is killed.
stay() {
    ID=$(sandbox --detach --name job --timeout $((300 * SBX_TIME_SCALE)) "$@")
}

# inside COMMAND...
inside() {
    bounded sbx-exec job "$@"
}

# exec_reported ARG...: sbx-exec, with a report for `report` to read.
exec_reported() {
    bounded sbx-exec --report "$REPORT" "$@"
}

# column NAME: that column of sbx-ls -a, for the one sandbox.
column() {
    sbx-ls --all --no-headings --output "$1" | tr -d ' '
}

has_ended() {
    [[ $(column state) == ended ]]
}

# sleepers: how many processes in the sandbox have $LONG as an argument.
sleepers() {
    inside sh -c 'cat /proc/[0-9]*/cmdline 2>/dev/null' | tr '\0' '\n' | grep -cx "$LONG" || :
}

has_sleepers() {
    [[ $(sleepers) == "$1" ]]
}
