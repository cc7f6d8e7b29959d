common_libsbx_a_SOURCES += \
	%D%/compiler.c \
	%D%/compiler.h \
	%D%/filter.h \
	%D%/load.c \
	%D%/profile-compile.c \
	%D%/profile-read.c \
	%D%/profile-select.c \
	%D%/profile.h \
	%D%/program.h \
	%D%/run.c \
	%D%/schema.c \
	%D%/schema.h

nodist_common_libsbx_a_SOURCES += %D%/builtin-bpf.c
CLEANFILES += %D%/builtin-bpf.c

# The generator's output is part of libsbx.a, so it cannot link that.
noinst_PROGRAMS += build-aux/compile-filters
build_aux_compile_filters_LDADD =
build_aux_compile_filters_SOURCES = \
	build-aux/compile-filters.c \
	%D%/builtin.c \
	%D%/builtin.h \
	%D%/compiler.c \
	common/base/error.c \
	common/base/file.c \
	common/base/library.c \
	common/base/memory.c \
	common/base/path.c \
	common/base/strings.c

%D%/builtin-bpf.c: build-aux/compile-filters$(EXEEXT)
	$(AM_V_GEN)build-aux/compile-filters$(EXEEXT) >$@.tmp && mv $@.tmp $@
