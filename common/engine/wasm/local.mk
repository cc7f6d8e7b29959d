# Every runner knows the options of every tier.
common_libsbx_a_SOURCES += %D%/options.c %D%/options.h

if WASM
common_libsbx_a_SOURCES += \
	%D%/code.c \
	%D%/code.h \
	%D%/exchange.h \
	%D%/job.h \
	%D%/serve.c \
	%D%/serve.h \
	%D%/source.c \
	%D%/source.h \
	%D%/wasm.c \
	%D%/wasm.h
endif
