common_libsbx_a_SOURCES += \
	%D%/record.c \
	%D%/store.c \
	%D%/store.h \
	%D%/trim.c
