common_libsbx_a_SOURCES += \
	%D%/cgroup.h
