# Every runner knows the options of every tier.
common_libsbx_a_SOURCES += %D%/options.c %D%/options.h

if VM
common_libsbx_a_SOURCES += \
	%D%/accel.c \
	%D%/accel.h \
	%D%/briefing.c \
	%D%/briefing.h \
	%D%/conversation.c \
	%D%/conversation.h \
	%D%/dial.c \
	%D%/dial.h \
	%D%/drives.c \
	%D%/drives.h \
	%D%/instance.c \
	%D%/instance.h \
	%D%/layout.c \
	%D%/layout.h \
	%D%/machine.h \
	%D%/monitor.h \
	%D%/parts.c \
	%D%/parts.h \
	%D%/qemu/qemu.c \
	%D%/qemu/qmp.c \
	%D%/qemu/qmp.h \
	%D%/saver.c \
	%D%/saver.h \
	%D%/session.c \
	%D%/session.h \
	%D%/template.c \
	%D%/template.h \
	%D%/vm.c \
	%D%/vm.h \
	%D%/wire/address.h \
	%D%/wire/channel.c \
	%D%/wire/channel.h \
	%D%/wire/link.c \
	%D%/wire/link.h \
	%D%/wire/protocol.h
endif
