common_libsbx_a_SOURCES += \
	%D%/policy.h
