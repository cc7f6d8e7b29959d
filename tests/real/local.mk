EXTRA_DIST += \
	%D%/agent.bats \
	%D%/build.gradle \
	%D%/faults.c \
	%D%/fetch \
	%D%/home.bash \
	%D%/model.py \
	%D%/packages \
	%D%/projects.bats \
	%D%/real.bash \
	%D%/run

# For another tier, or some rows only: make check-real TIER=gvisor REAL='npm go'
.PHONY: check-real
check-real: all
	@SBX_BUILD='$(abs_top_builddir)' $(srcdir)/%D%/run $(TIER:%=--tier %) $(REAL)
