common_libcore_a_SOURCES += \
	%D%/compiler.c \
	%D%/compiler.h \
	%D%/filter.h \
	%D%/load.c \
	%D%/parser-jail.c \
	%D%/parser-jail.h \
	%D%/program.h

nodist_common_libcore_a_SOURCES += %D%/builtin-bpf.c
CLEANFILES += %D%/builtin-bpf.c

# The generator's output is part of libcore.a, so it cannot link that.
filter_sources = \
	build-aux/compile-filters.c \
	%D%/builtin.c \
	%D%/compiler.c \
	common/base/error.c \
	common/base/file.c \
	common/base/memory.c \
	common/base/path.c \
	common/base/strings.c
filter_headers = %D%/builtin.h

%D%/builtin-bpf.c: build-aux/compile-filters
	$(AM_V_GEN)$(MKDIR_P) $(@D) && build-aux/compile-filters >$@.tmp && mv $@.tmp $@
