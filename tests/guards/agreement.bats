#!/usr/bin/env bats
# The quick part of `make check-guards`: nothing is built, and no guard is taken out.
# shellcheck disable=SC2154

load ../helpers

setup() {
    common_setup
    need python3
}

teardown() {
    common_teardown
}

# copy_source: copies what the check reads to the current folder.
copy_source() {
    {
        sed -n 's/^in //p' "$SBX_SOURCE/tests/guards/table" | sort -u
        printf '%s\n' man/sbx-security.7 tests
    } | tar -C "$SBX_SOURCE" -c -T - | tar -x
    chmod -R u+w .
}

# noticed FILE SED-SCRIPT TEXT: after that edit, the check fails and says TEXT.
noticed() {
    sed -i.old "$2" "$1"
    SBX_SOURCE=$PWD run -1 tests/guards/run --agree
    contains "$output" "$3"
    mv "$1.old" "$1"
}

@test "the page, the table of guards, the tests and the source agree" {
    run -0 "$SBX_SOURCE/tests/guards/run" --agree
    [[ $output =~ ^[1-9][0-9]*\ promises,\ [1-9][0-9]*\ guards$ ]]
}

@test "a change to any of the four is noticed" {
    copy_source
    noticed man/sbx-security.7 's/\[escaped\]//' "[escaped] is not in the page's text"
    noticed tests/guards/table 's/^\[escaped\]/[other]/' "[escaped] is not in tests/guards/table"
    noticed tests/conformance/status.bats 's/escaped and bounded/safe/' "[escaped]: 0 tests"
    noticed common/cli/message.c '/text_escape/d' "has this 0 times"
    noticed common/cli/message.c '/text_escape/p' "has this 2 times"
}
