# Lets `make` work at the top of a tree that ./setup builds in build/.

ifneq ($(wildcard Makefile),)
include Makefile
else
goals := $(or $(MAKECMDGOALS),all)
.PHONY: $(goals) in-build
$(goals): in-build
	@:
in-build:
	@test -f build/Makefile || ./setup
	@$(MAKE) --no-print-directory -C build $(goals)
endif
