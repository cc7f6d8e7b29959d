EXTRA_DIST += %D%/cgi.c %D%/packages %D%/probe.c %D%/programs %D%/serve.bats %D%/wasm.bats
