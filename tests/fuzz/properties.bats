# What holds for any input, on some that a seed chooses. SBX_SEED=N chooses others, and SBX_ROUNDS=N
# says how many.

load ../helpers

setup() {
    common_setup
    need python3
}

teardown() {
    common_teardown
}

# holds PROPERTY ROUNDS
holds() {
    run -0 python3 -B "$BATS_TEST_DIRNAME/properties.py" "$1" "${SBX_SEED-1}" "${SBX_ROUNDS-$2}"
    same "$output" "it holds for ${SBX_ROUNDS-$2} seeds"
}

@test "a printed policy reads back the same" {
    holds policy 100
}

@test "applying a change archive reproduces the sandbox's tree" {
    holds changes 20
}
