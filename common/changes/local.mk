common_libsbx_a_SOURCES += \
	%D%/change.c \
	%D%/change.h \
	%D%/collect.c \
	%D%/collect.h \
	%D%/digest.c \
	%D%/digest.h \
	%D%/git-index.c \
	%D%/git-index.h \
	%D%/kept-write.c \
	%D%/kept.h \
	%D%/manifest.c \
	%D%/manifest.h \
	%D%/node.c \
	%D%/node.h \
	%D%/origins.c \
	%D%/origins.h \
	%D%/pack.c \
	%D%/pack.h \
	%D%/repair.c \
	%D%/scan-git.c \
	%D%/scan.c \
	%D%/scan.h \
	%D%/tar-reader.c \
	%D%/tar-reader.h
