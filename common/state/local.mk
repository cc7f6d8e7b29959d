common_libsbx_a_SOURCES += \
	%D%/folder.c \
	%D%/folder.h \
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
	%D%/sweep.c \
	%D%/usage.c \
	%D%/usage.h
