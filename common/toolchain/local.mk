common_libsbx_a_SOURCES += \
	%D%/caches.c \
	%D%/certificates.c \
	%D%/certificates.h \
	%D%/git.c \
	%D%/index-settings.c \
	%D%/logins.c \
	%D%/places.c \
	%D%/programs.c \
	%D%/steps.h \
	%D%/toolchain.h \
	%D%/toolchains.c \
	%D%/trust.c
