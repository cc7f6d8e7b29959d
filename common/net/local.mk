common_libsbx_a_SOURCES += \
	%D%/address.c \
	%D%/address.h \
	%D%/listeners.h \
	%D%/endpoint.c \
	%D%/endpoint.h \
	%D%/ports.c \
	%D%/ports.h \
	%D%/upstream.c \
	%D%/upstream.h
