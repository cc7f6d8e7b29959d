common_libsbx_a_SOURCES += \
	%D%/dispatch.c \
	%D%/exit.c \
	%D%/help.c \
	%D%/help.h \
	%D%/main.c \
	%D%/message.c \
	%D%/message.h \
	%D%/option.h \
	%D%/parse.c \
	%D%/parse.h \
	%D%/progress.c \
	%D%/progress.h \
	%D%/table.c \
	%D%/table.h \
	%D%/tool.h \
	%D%/types.c \
	%D%/types.h
