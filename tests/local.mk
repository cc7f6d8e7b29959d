EXTRA_DIST += %D%/unit/tap.h
include tests/bench/local.mk
EXTRA_DIST += %D%/state.bats
check_PROGRAMS += %D%/unit/state
check_PROGRAMS += %D%/unit/filter
EXTRA_DIST += %D%/cli.bats %D%/completions.bats %D%/policy.bats
check_PROGRAMS += %D%/unit/json %D%/unit/path %D%/unit/text %D%/unit/units
EXTRA_DIST += %D%/seccomp.bats

EXTRA_DIST += %D%/run %D%/helpers.bash %D%/packages %D%/process.bats \
	%D%/tools/consume.py %D%/tools/greet.py %D%/tools/streams.py %D%/tools/terminal.py \
	%D%/conformance/runner.bash %D%/conformance/defaults.bats %D%/conformance/environment.bats \
	%D%/conformance/files.bats %D%/conformance/git.bats %D%/conformance/limits.bats \
	%D%/conformance/network.bats %D%/conformance/programs.bats %D%/conformance/root.bats \
	%D%/conformance/rootfs.bats %D%/conformance/signals.bats %D%/conformance/status.bats \
	%D%/conformance/streams.bats %D%/conformance/terminal.bats %D%/conformance/toolchains.bats

# `make check TESTS=tests/process.bats` runs just that file.
check-local:
	@SBX_BUILD='$(abs_top_builddir)' $(srcdir)/%D%/run $(TESTS)

include tests/lab/local.mk
EXTRA_DIST += %D%/container.bats
