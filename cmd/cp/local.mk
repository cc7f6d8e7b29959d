cmd_libtools_a_SOURCES += \
	%D%/tar.c \
	%D%/tar.h
