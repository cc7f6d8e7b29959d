common_libsbx_a_SOURCES += \
	%D%/change.c \
	%D%/change.h \
	%D%/collect.c \
	%D%/collect.h \
	%D%/digest.c \
	%D%/digest.h \
	%D%/manifest.c \
	%D%/manifest.h \
	%D%/node.c \
	%D%/node.h \
	%D%/pack.c \
	%D%/pack.h \
	%D%/scan.c \
	%D%/scan.h
