# One Makefile for the tree. Each folder lists its own files in a local.mk.

AM_CPPFLAGS = -include config.h -I$(srcdir)/common -DPKGDATADIR='"$(pkgdatadir)"' \
	-DPKGLIBEXECDIR='"$(pkglibexecdir)"' \
	$(SECCOMP_CFLAGS) $(CAP_CFLAGS) $(YAJL_CFLAGS) $(SYSTEMD_CFLAGS) $(NETTLE_CFLAGS) \
	$(ARCHIVE_CFLAGS) $(CURL_CFLAGS) $(HTTPD_CFLAGS)
AM_CFLAGS = $(SBX_CFLAGS) $(WERROR)
AM_LDFLAGS = $(SBX_LDFLAGS)
ARFLAGS = cr
if WASM
AM_DISTCHECK_CONFIGURE_FLAGS = --with-wasmtime=$(WASMTIME)
endif

# --as-needed leaves each binary with only the libraries that it calls.
LDADD = common/libsbx.a $(SECCOMP_LIBS) $(CAP_LIBS) $(YAJL_LIBS)

bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
noinst_LIBRARIES = common/libsbx.a
common_libsbx_a_SOURCES =
nodist_common_libsbx_a_SOURCES =
CLEANFILES =
EXTRA_DIST = HACKING GNUmakefile setup build-aux/packages build-aux/lint-packages

include common/base/local.mk
include common/cli/local.mk
include common/net/local.mk
include common/policy/local.mk
include common/seccomp/local.mk
include common/cgroup/local.mk
include common/state/local.mk
include common/copy/local.mk
include common/changes/local.mk
include common/image/local.mk
include common/view/local.mk
include common/jail/local.mk
include common/engine/local.mk
include common/supervise/local.mk
include common/engine/guest/local.mk
include common/engine/gvisor/local.mk
include common/engine/vm/local.mk
include common/engine/js/local.mk
include common/engine/wasm/local.mk
include common/tier/local.mk
include common/check/local.mk
include common/oci/local.mk
include common/broker/local.mk
include examples/local.mk
include gateway/local.mk
include guest/local.mk
include wasm/local.mk
include cmd/local.mk
include man/local.mk
include completions/local.mk
include apparmor/local.mk
include tests/local.mk

# These hold the installation's folders, which another run of configure may change.
common/jail/remedy.o common/engine/furnish.o common/engine/vm/parts.o \
common/engine/gvisor/bundle.o common/engine/wasm/serve.o common/engine/wasm/wasm.o: Makefile
