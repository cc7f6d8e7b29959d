cmd_libtools_a_SOURCES += \
	%D%/assemble.c \
	%D%/assemble.h \
	%D%/catalog.c \
	%D%/catalog.h \
	%D%/credentials.c \
	%D%/credentials.h \
	%D%/cursor.c \
	%D%/cursor.h \
	%D%/http.c \
	%D%/http.h \
	%D%/import.c \
	%D%/import.h \
	%D%/ingest.c \
	%D%/ingest.h \
	%D%/key-set.c \
	%D%/key-set.h \
	%D%/layer.c \
	%D%/layer.h \
	%D%/listing.c \
	%D%/listing.h \
	%D%/login.c \
	%D%/login.h \
	%D%/manifest.c \
	%D%/manifest.h \
	%D%/members.c \
	%D%/members.h \
	%D%/offers.c \
	%D%/offers.h \
	%D%/platform.c \
	%D%/platform.h \
	%D%/pull.c \
	%D%/pull.h \
	%D%/share.c \
	%D%/share.h \
	%D%/tarball.c \
	%D%/tarball.h \
	%D%/whiteout.c \
	%D%/whiteout.h

IMAGE_LIBS = $(ARCHIVE_LIBS) $(NETTLE_LIBS) $(ZLIB_LIBS) $(CURL_LIBS)
