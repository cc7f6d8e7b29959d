common_libsbx_a_SOURCES += \
	%D%/input.c \
	%D%/input.h \
	%D%/limits.c \
	%D%/outcome.c \
	%D%/outcome.h \
	%D%/output.c \
	%D%/output.h \
	%D%/pipe.h \
	%D%/plumbing.c \
	%D%/plumbing.h \
	%D%/prepare.c \
	%D%/report.c \
	%D%/report.h \
	%D%/result-file.c \
	%D%/result-file.h \
	%D%/run.c \
	%D%/run.h \
	%D%/signals.c \
	%D%/supervisor.h \
	%D%/terminal.c \
	%D%/terminal.h \
	%D%/verbose.c \
	%D%/watch.c
