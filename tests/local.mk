EXTRA_DIST += %D%/unit/tap.h
include tests/bench/local.mk
EXTRA_DIST += %D%/state.bats
check_PROGRAMS += %D%/unit/state
check_PROGRAMS += %D%/unit/filter
EXTRA_DIST += %D%/cli.bats %D%/completions.bats %D%/policy.bats
check_PROGRAMS += %D%/unit/json %D%/unit/path %D%/unit/text %D%/unit/units
