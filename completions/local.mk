# One script a tool and shell, made from the shell's template and the tool's option table.

bashcompletiondir = $(datadir)/bash-completion/completions
zshcompletiondir = $(datadir)/zsh/site-functions
fishcompletiondir = $(datadir)/fish/vendor_completions.d

bashcompletion_DATA = $(tools:%=%D%/bash/%)
zshcompletion_DATA = $(tools:%=%D%/zsh/_%)
fishcompletion_DATA = $(tools:%=%D%/fish/%.fish)

completion_scripts = $(bashcompletion_DATA) $(zshcompletion_DATA) $(fishcompletion_DATA)
completion_templates = %D%/bash.in %D%/fish.in %D%/zsh.in

$(completion_scripts): $(describers) $(completion_templates)
	$(AM_V_GEN)tool=$$(basename $@ .fish) shell=$$(basename $(@D)) && $(MKDIR_P) $(@D) && \
	build-aux/describe-$${tool#_} $$shell <$(srcdir)/%D%/$$shell.in >$@.tmp && mv $@.tmp $@

EXTRA_DIST += $(completion_templates)
CLEANFILES += $(completion_scripts)
