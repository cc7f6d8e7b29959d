common_libsbx_a_SOURCES += \
	%D%/cache-trim.c \
	%D%/caches.c \
	%D%/caches.h \
	%D%/merge.c \
	%D%/merge.h \
	%D%/record.c \
	%D%/store.c \
	%D%/store.h \
	%D%/trim.c
