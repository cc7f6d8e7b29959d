EXTRA_DIST += %D%/agreement.bats %D%/run %D%/table

# `make check-guards GUARDS='git setuid'` takes out just those.
check-guards:
	@SBX_BUILD='$(abs_top_builddir)' $(srcdir)/%D%/run $(GUARDS)

.PHONY: check-guards
