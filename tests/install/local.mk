EXTRA_DIST += \
	%D%/agent.py \
	%D%/clean/arm64.bats \
	%D%/clean/clone.bats \
	%D%/clean/deb.bats \
	%D%/clean/enter \
	%D%/clean/gitlab.bats \
	%D%/clean/root.bash \
	%D%/clean/run \
	%D%/clean/tarball.bats \
	%D%/install.bats \
	%D%/job.bash \
	%D%/packages \
	%D%/recipes.bats \
	%D%/try

.PHONY: check-install
check-install: all
	@SBX_BUILD='$(abs_top_builddir)' $(srcdir)/%D%/clean/run $(TESTS)
