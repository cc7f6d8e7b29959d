EXTRA_DIST += %D%/packages %D%/probe.c %D%/programs %D%/wasm.bats
