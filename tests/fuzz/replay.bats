# Every seed and every find, through its target as the ordinary compiler builds it.

load ../helpers

setup() {
    common_setup
}

teardown() {
    common_teardown
}

REPLAY=$SBX_BUILD/tests/fuzz/replay

@test "each target has seeds and a dictionary" {
    same "$("$REPLAY")" "$(ls "$BATS_TEST_DIRNAME/seeds")"
    same "$("$REPLAY")" "$(ls "$BATS_TEST_DIRNAME/words")"
}

@test "each target's invariants hold for its seeds and finds" {
    for target in $("$REPLAY"); do
        inputs=("$BATS_TEST_DIRNAME/seeds/$target"/*)
        run -0 timeout -s KILL $((30 * SBX_TIME_SCALE)) "$REPLAY" "$target" . "${inputs[@]}"
        same "${#lines[@]}" "${#inputs[@]}"
    done
    # What they wrote went to a tmpfs of their own.
    same "$(find . -mindepth 1)" ./scratch
}

@test "a target that cannot be confined does not run" {
    run -1 "$REPLAY" units missing "$BATS_TEST_DIRNAME/seeds/units/size"
    contains "$output" "cannot confine the target to 'missing'"
}
