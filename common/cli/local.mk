common_libsbx_a_SOURCES += \
	%D%/message.c \
	%D%/message.h
