if WASM
common_libsbx_a_SOURCES += \
	%D%/code.c \
	%D%/code.h \
	%D%/job.h \
	%D%/options.c \
	%D%/options.h \
	%D%/source.c \
	%D%/source.h \
	%D%/wasm.c \
	%D%/wasm.h
endif
