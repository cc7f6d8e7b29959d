EXTRA_DIST += %D%/js.bats tests/bench/js.sh
