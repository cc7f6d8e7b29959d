# AppArmor attaches a profile by a program's real path, so the build folder gets one of its own.
# common/core/jail/remedy.c knows both names and both places.
apparmor_template = $(srcdir)/%D%/sbx.apparmor.in
apparmor_fill = $(SHELL) $(srcdir)/%D%/fill.sh

all-local: sbx.apparmor

sbx.apparmor: %D%/sbx.apparmor.in %D%/fill.sh Makefile
	$(AM_V_GEN)$(apparmor_fill) sbx-build "$$(pwd -P)" $(bin_PROGRAMS) \
		<$(apparmor_template) >$@.tmp && mv $@.tmp $@

# Made while installing, when bindir is final. The links of this machine say nothing
# of the one that a DESTDIR is meant for.
.PHONY: install-apparmor uninstall-apparmor
install-data-local: install-apparmor
install-apparmor:
	$(MKDIR_P) "$(DESTDIR)$(pkgdatadir)"
	if test -n "$(DESTDIR)"; then links=--no-symlinks; else links=--physical; fi && \
	folder=$$(realpath -m $$links "$(bindir)") && \
	programs=$$(printf '%s\n' $(bin_PROGRAMS) | sed '$(transform)') && \
	$(apparmor_fill) sbx "$$folder" $$programs <$(apparmor_template) \
		>"$(DESTDIR)$(pkgdatadir)/sbx.apparmor"
	chmod 644 "$(DESTDIR)$(pkgdatadir)/sbx.apparmor"

uninstall-local: uninstall-apparmor
uninstall-apparmor:
	rm -f "$(DESTDIR)$(pkgdatadir)/sbx.apparmor"

EXTRA_DIST += %D%/fill.sh %D%/sbx.apparmor.in
CLEANFILES += sbx.apparmor
