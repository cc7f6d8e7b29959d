# The two files that sbx-vm boots. It finds them in guest/ beside it, or in pkglibexecdir.
guestdir = $(pkglibexecdir)

if VM
noinst_PROGRAMS += %D%/init
guest_DATA = %D%/initramfs
if HAVE_GUEST_KERNEL
guest_DATA += %D%/kernel
endif
endif

%C%_init_SOURCES = \
	%D%/boot.c \
	%D%/drives.c \
	%D%/guest.h \
	%D%/init.c \
	%D%/mounts.c \
	%D%/pressure.c \
	%D%/program.c \
	%D%/sockets.c
%C%_init_LDFLAGS = -static -s -Wl,--gc-sections -Wl,-z,noexecstack
%C%_init_LDADD = common/libsbx.a

%D%/initramfs: %D%/init$(EXEEXT) build-aux/pack-init
	$(AM_V_GEN)$(SHELL) $(srcdir)/build-aux/pack-init %D%/init$(EXEEXT) >$@.tmp && mv $@.tmp $@

# A copy, so that the build folder works without the cache that the kernel was built in.
%D%/kernel: Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	{ cmp -s '$(GUEST_KERNEL)' $@ || { $(INSTALL_DATA) '$(GUEST_KERNEL)' $@.tmp && mv $@.tmp $@; }; }

CLEANFILES += %D%/initramfs %D%/kernel
EXTRA_DIST += build-aux/pack-init build-aux/kernel/build build-aux/kernel/config \
	build-aux/kernel/packages
