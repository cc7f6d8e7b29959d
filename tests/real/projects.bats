#!/usr/bin/env bats
# The table of real projects in sbx-recipes(7). Each test takes its options from that table.
# shellcheck disable=SC2016,SC2154 # the quoted code is for other shells; real.bash sets variables

load real

# Prints the options that the manual gives for this test's row.
documented_options() {
    sed -En "/^\.SH REAL PROJECTS/,/^\.EE/ { s/\\\\-/-/g; s/^$row .*  +(-.*)/\1/p }" \
        "$SBX_SOURCE/man/sbx-recipes.7"
}

# results NAME PATTERN: the parts of that log that match, in an order that no scheduler changes.
results() {
    sed 's/\x1b\[[0-9;]*m//g' "$BATS_TEST_TMPDIR/$1" | grep -aoP -- "$2" | sort
}

# compare COUNT PATTERN COMMAND...: COMMAND succeeds inside, again with what that run has left,
# and bare. Each time PATTERN finds the same COUNT results in its output.
# The options are the manual's, unless the test has set $options. The bare run is last,
# so that it fills no cache for the others.
compare() {
    local count=$1 pattern=$2 name
    shift 2
    [[ ${options-} ]] || read -ra options < <(documented_options) ||
        fail "sbx-recipes(7) has no row '$row'"
    check_out "$row"
    for name in first second; do
        home_is_unchanged_by logged "$name" "${runner[@]}" "${options[@]}" "$@"
    done
    check_out "$row"
    logged bare bare "$@"
    for name in first second; do
        diff -u --label={bare,"$name"} <(results bare "$pattern") <(results "$name" "$pattern")
    done
    same "$(results bare "$pattern" | wc -l) results" "$count results"
}

readonly pytest_result='^\S+::\S.* (PASSED|FAILED|SKIPPED|XFAIL|XPASS|ERROR)\b'
readonly tap_result='^(not )?ok \d+ .*'

@test "pytest: toolz, with pytest from pip install --user" {
    compare 180 "$pytest_result" pytest -v -o pythonpath=.
}

@test "uv: ItsDangerous, in an environment made from uv's cache" {
    compare 297 "$pytest_result" uv run --offline pytest -v
}

@test "npm: minimist, installed from npm's cache" {
    compare 153 "$tap_result" npm install-ci-test --offline
}

@test "pnpm: shell-quote, installed from pnpm's store" {
    compare 125 "$tap_result" pnpm install-test --offline --frozen-lockfile
}

@test "cargo: walkdir, with its documentation tests" {
    compare 68 '^test .* \.\.\. \w+' cargo test --offline
}

@test "go: Cobra" {
    compare 424 '^\s*--- \w+: \S+' go test -count 1 -v ./...
}

@test "maven: Commons CLI" {
    compare 57 'Tests run: .*Skipped: \d+|(?<= -- in )\S+' mvn --offline --batch-mode test
}

@test "gradle: Commons CLI" {
    compare 448 '^\S+ > .* (PASSED|FAILED|SKIPPED)$' gradle --offline --no-daemon test
}

@test "sanitizers: cJSON, with ASan and UBSan" {
    compare 146 '\w+\.c:\d+:\w+:(PASS|FAIL|IGNORE)' sh -ec '
        cmake -B build -D ENABLE_SANITIZERS=ON
        cmake --build build -j 2
        ctest --test-dir build --verbose'
}

# Passing tests would not show a sanitizer that has turned itself off.
@test "sanitizers: each finds its fault" {
    compare 4 '^SUMMARY: \w+: [\w ()-]+(?= \S*\.c:| in \d)|runtime error: [\w ]+' sh -ec '
        printf "%s\n" "$1" >faults.c
        for kind in address leak undefined thread; do
            cc -g -fsanitize=$kind -o faults faults.c
            ./faults $kind || true
        done' sh "$(<"$BATS_TEST_DIRNAME/faults.c")"
}

@test "postgresql: psycopg2, against a server of its own" {
    compare 130 "$pytest_result" sh -ec '
        PATH=$PATH:$(pg_config --bindir)
        export PGDATA="$(mktemp -d)" PSYCOPG2_TESTDB=postgres
        export PGHOST="$PGDATA"
        trap "pg_ctl stop; rm -r \"\$PGDATA\"" EXIT
        initdb --no-sync
        pg_ctl start -l "$PGDATA/log" -o "-k $PGHOST"
        python3 -m pytest -v tests/test_copy.py tests/test_cursor.py tests/test_lobject.py \
            tests/test_notify.py tests/test_transaction.py'
}

@test "chromium: URI.js, with the browser's own sandbox" {
    compare 27 'class="(pass|fail)"><strong>.*?</strong>' chromium --headless \
        --disable-background-networking --disable-component-update \
        --virtual-time-budget=20000 --dump-dom tests/test-es5-min.html
}
