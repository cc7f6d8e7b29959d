common_libsbx_a_SOURCES += \
	%D%/args.c \
	%D%/compile.c \
	%D%/compile.h \
	%D%/load.c \
	%D%/profile.h \
	%D%/read.c \
	%D%/select.c
