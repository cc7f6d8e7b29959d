common_libsbx_a_SOURCES += \
	%D%/command.c \
	%D%/command.h \
	%D%/descriptors.c \
	%D%/descriptors.h \
	%D%/engine.c \
	%D%/engine.h \
	%D%/environment.c \
	%D%/environment.h \
	%D%/helper-run.c \
	%D%/helper-run.h \
	%D%/populate.c \
	%D%/populate.h \
	%D%/process/process.c \
	%D%/process/process.h \
	%D%/shell.c \
	%D%/shell.h
