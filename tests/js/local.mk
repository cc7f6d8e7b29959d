EXTRA_DIST += %D%/js.bats
