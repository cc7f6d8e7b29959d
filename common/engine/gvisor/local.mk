common_libsbx_a_SOURCES += \
	%D%/bundle.c \
	%D%/bundle.h \
	%D%/backend.c \
	%D%/backend.h \
	%D%/gvisor.c \
	%D%/gvisor.h \
	%D%/nest.c \
	%D%/nest.h \
	%D%/places.h \
	%D%/runsc.c \
	%D%/runsc.h
