EXTRA_DIST += %D%/unit/tap.h
include tests/bench/local.mk
EXTRA_DIST += %D%/state.bats
check_PROGRAMS += %D%/unit/state
check_PROGRAMS += %D%/unit/filter
