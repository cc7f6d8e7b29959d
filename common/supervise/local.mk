common_libsbx_a_SOURCES += \
	%D%/run.h
