common_libsbx_a_SOURCES += \
	%D%/record.c \
	%D%/size.c \
	%D%/store.c \
	%D%/store.h \
	%D%/trim.c
