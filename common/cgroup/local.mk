common_libsbx_a_SOURCES += \
	%D%/capacity.c \
	%D%/capacity.h \
	%D%/cgroup.c \
	%D%/cgroup.h \
	%D%/group.c \
	%D%/group.h \
	%D%/leaf.c \
	%D%/leaf.h \
	%D%/members.c \
	%D%/members.h \
	%D%/oom.c \
	%D%/oom.h \
	%D%/place.c \
	%D%/place.h \
	%D%/remedy.c \
	%D%/remedy.h \
	%D%/setting.c \
	%D%/setting.h \
	%D%/systemd.c \
	%D%/systemd.h \
	%D%/unified.c \
	%D%/unified.h
