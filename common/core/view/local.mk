common_libcore_a_SOURCES += \
	%D%/config.c \
	%D%/copies.c \
	%D%/glob.c \
	%D%/grants.c \
	%D%/hide.c \
	%D%/network.h \
	%D%/own-root.c \
	%D%/parents.c \
	%D%/plan.c \
	%D%/plan.h \
	%D%/protect.c \
	%D%/resolve.c \
	%D%/spec.h \
	%D%/steps.h \
	%D%/system.c \
	%D%/unfold.c \
	%D%/view.c \
	%D%/view.h
