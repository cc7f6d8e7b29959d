common_libsbx_a_SOURCES += \
	%D%/handover.c \
	%D%/handover.h \
	%D%/parse.c \
	%D%/parse.h \
	%D%/tier.c \
	%D%/tier.h
