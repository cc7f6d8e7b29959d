common_libsbx_a_SOURCES += \
	%D%/autorun.c \
	%D%/checkout.c \
	%D%/git-write.c \
	%D%/git.c \
	%D%/hidden-git.c \
	%D%/index-owner.c \
	%D%/plan.c \
	%D%/plan.h \
	%D%/repository.c \
	%D%/repository.h \
	%D%/search.c \
	%D%/search.h \
	%D%/secrets.c \
	%D%/steps.h
