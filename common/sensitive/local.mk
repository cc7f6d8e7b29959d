common_libsbx_a_SOURCES += \
	%D%/content.c \
	%D%/git-config.c \
	%D%/git-config.h \
	%D%/git-settings.c \
	%D%/match.c \
	%D%/scan-cache.c \
	%D%/scan.c \
	%D%/scan.h \
	%D%/table.c \
	%D%/table.h
