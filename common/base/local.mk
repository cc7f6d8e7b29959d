common_libsbx_a_SOURCES += \
	%D%/clock.h \
	%D%/document.c \
	%D%/document.h \
	%D%/error.c \
	%D%/error.h \
	%D%/file.c \
	%D%/file.h \
	%D%/json-read.c \
	%D%/json-read.h \
	%D%/json-write.c \
	%D%/json-write.h \
	%D%/memory.c \
	%D%/memory.h \
	%D%/mounts.c \
	%D%/mounts.h \
	%D%/nearest.c \
	%D%/nearest.h \
	%D%/path.c \
	%D%/path.h \
	%D%/signals.c \
	%D%/signals.h \
	%D%/strings.c \
	%D%/strings.h \
	%D%/text.c \
	%D%/text.h \
	%D%/units.c \
	%D%/units.h
