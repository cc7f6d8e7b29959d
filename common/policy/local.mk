common_libsbx_a_SOURCES += \
	%D%/env-file.c \
	%D%/env-file.h \
	%D%/file.h \
	%D%/format.c \
	%D%/inputs.c \
	%D%/inputs.h \
	%D%/load.c \
	%D%/network.c \
	%D%/options.c \
	%D%/options.h \
	%D%/paths.c \
	%D%/policy.c \
	%D%/policy.h \
	%D%/secrets.c \
	%D%/secrets.h \
	%D%/tiers.c \
	%D%/tiers.h \
	%D%/types.c \
	%D%/types.h \
	%D%/variables.c \
	%D%/variables.h
