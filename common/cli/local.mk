common_libsbx_a_SOURCES += \
	%D%/message.c \
	%D%/message.h \
	%D%/option.h \
	%D%/tool.h \
	%D%/types.h
