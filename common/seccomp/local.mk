common_libsbx_a_SOURCES += \
	%D%/filter.h
