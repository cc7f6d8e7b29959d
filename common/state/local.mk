common_libsbx_a_SOURCES += \
	%D%/record.h \
	%D%/request.h \
	%D%/usage.h
