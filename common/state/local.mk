common_libsbx_a_SOURCES += \
	%D%/cache.c \
	%D%/cache.h \
	%D%/columns.c \
	%D%/columns.h \
	%D%/entry.c \
	%D%/entry.h \
	%D%/folder.c \
	%D%/folder.h \
	%D%/listing.c \
	%D%/listing.h \
	%D%/lock.c \
	%D%/lock.h \
	%D%/record-text.c \
	%D%/record-text.h \
	%D%/record.c \
	%D%/record.h \
	%D%/request.c \
	%D%/request.h \
	%D%/sandbox.c \
	%D%/sandbox.h \
	%D%/scratch.c \
	%D%/scratch.h \
	%D%/sweep.c \
	%D%/targets.c \
	%D%/targets.h \
	%D%/usage.c \
	%D%/usage.h
