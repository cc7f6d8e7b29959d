common_libsbx_a_SOURCES += \
	%D%/account.c \
	%D%/account.h \
	%D%/config.c \
	%D%/copies.c \
	%D%/git.c \
	%D%/grants.c \
	%D%/hidden-git.c \
	%D%/hide.c \
	%D%/look.c \
	%D%/look.h \
	%D%/own-root.c \
	%D%/parents.c \
	%D%/plan.c \
	%D%/plan.h \
	%D%/protect.c \
	%D%/resolve.c \
	%D%/settings.c \
	%D%/stages.h \
	%D%/system.c \
	%D%/toolchains.c \
	%D%/unfold.c \
	%D%/view.c \
	%D%/view.h
