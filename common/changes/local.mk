common_libsbx_a_SOURCES += \
	%D%/collect.h
