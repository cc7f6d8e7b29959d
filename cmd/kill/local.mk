cmd_libtools_a_SOURCES += \
	%D%/targets.c \
	%D%/targets.h
